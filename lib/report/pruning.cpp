#include <algorithm>

#include "report/outcome.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {

using learn::Pruning;

std::string pruningText(const Pruning& pruning) {
  double before = 0;
  double after = 0;
  size_t narrowed = 0;
  for (const Pruning::Layer& layer : pruning.layers) {
    before += static_cast<double>(layer.before);
    after += static_cast<double>(layer.after);
    narrowed += layer.after < layer.before ? 1 : 0;
  }
  return fmt::format("Pruned to {:.1f}% of the {}: {} of {} channels went, in {}\n",
                     pruning.before > 0 ? 100 * pruning.after / pruning.before : 100.0,
                     pruning.isOfTime ? "estimated time" : "MACs", withCommas(before - after),
                     withCommas(before), counted(narrowed, "layer"));
}

std::string channelsText(const Pruning& pruning) {
  std::string text = "Channels before and after --prune\n";
  for (const Pruning::Layer& layer : pruning.layers) {
    const char* subject = layer.after < layer.before ? "some" : "they";
    text += printable(fmt::format(
                "  {:>5} {:>5}  {}{}", layer.before, layer.after, layer.name,
                layer.reason.empty() ? ""
                                     : fmt::format(": {} stay, since {}", subject, layer.reason))) +
            "\n";
  }
  return text;
}

JsonTree pruningJson(const Pruning& pruning) {
  const auto spellLayer = [](const Pruning::Layer& layer) {
    JsonTree object{{"name", layer.name},
                    {"type", layer.type},
                    {"before", layer.before},
                    {"after", layer.after}};
    addIfAny(object, {{"reason", layer.reason}});
    return object;
  };
  return {{"share", pruning.share},
          {"of", pruning.isOfTime ? "ms" : "macs"},
          {"before", withDigits(12, pruning.before)},
          {"after", withDigits(12, pruning.after)},
          {"layers", jsonList(pruning.layers, spellLayer)}};
}

}  // namespace ceras
