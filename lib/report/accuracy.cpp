// Accuracy in the summary and in the report.
#include <algorithm>

#include "report/outcome.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras {

std::string accuracyText(const Accuracy& accuracy) {
  std::string text = fmt::format("Accuracy on {}\n", counted(accuracy.samples, "sample"));
  if (accuracy.top1Before) {
    text += fmt::format(
        "  top-1: {:.2f}% before, {:.2f}% after ({})\n", *accuracy.top1Before, *accuracy.top1After,
        accuracy.isJudgedByLabels()
            ? fmt::format("{:+.2f} points", *accuracy.top1After - *accuracy.top1Before)
            : "these labels prove nothing");
  }
  if (accuracy.agreement)
    text += fmt::format("  agreement with the source: {:.2f}%\n", *accuracy.agreement);
  for (const Accuracy::Signal& output : accuracy.outputs)
    text += fmt::format("  output '{}': signal-to-noise ratio {:.1f} dB\n", printable(output.name),
                        output.snrDb);
  return text;
}

std::string worstLayersText(const Outcome& outcome, size_t count) {
  std::vector<Accuracy::Signal> layers = outcome.layerErrors;
  std::erase_if(layers, [](const Accuracy::Signal& layer) { return !(layer.added > 0); });
  std::stable_sort(layers.begin(), layers.end(),
                   [](const auto& a, const auto& b) { return a.added > b.added; });
  layers.resize(std::min(layers.size(), count));
  std::string text = layers.empty() ? "" : "Layers that add most error\n";
  for (const Accuracy::Signal& layer : layers) {
    text += fmt::format("  '{}': adds noise {:.1f} dB below its signal, and leaves {:.1f} dB\n",
                        printable(layer.name), decibels(layer.added), layer.snrDb);
  }
  return text;
}

std::string accuracyJson(const Outcome& outcome) {
  const Accuracy& accuracy = *outcome.accuracy;
  const auto percent = [](const std::optional<double>& value) {
    return value ? fmt::format("{:.6g}", *value) : "null";
  };
  const auto spell = [](const Accuracy::Signal& signal) {
    return JsonObject()
        .addText("name", signal.name)
        .add("snr_db", fmt::format("{:.2f}", signal.snrDb));
  };
  const auto spellOutput = [&](const Accuracy::Signal& output) { return spell(output).str(); };
  const auto spellLayer = [&](const Accuracy::Signal& layer) {
    return spell(layer).add("added_noise", fmt::format("{:.3g}", layer.added)).str();
  };
  const auto spellChanged = [](const Accuracy::Changed& sample) {
    return JsonObject()
        .add("sample", std::to_string(sample.sample))
        .addTextIfAny("file", sample.name)
        .add("before", std::to_string(sample.before))
        .add("after", std::to_string(sample.after))
        .add("label", sample.label ? std::to_string(*sample.label) : "null")
        .str();
  };
  return JsonObject()
      .add("samples", std::to_string(accuracy.samples))
      .add("agreement", percent(accuracy.agreement))
      .add("top1_before", percent(accuracy.top1Before))
      .add("top1_after", percent(accuracy.top1After))
      .add("judged_by", accuracy.isJudgedByLabels() ? jsonText("top1")
                        : accuracy.agreement        ? jsonText("agreement")
                                                    : "null")
      .add("outputs", jsonList(accuracy.outputs, spellOutput, true))
      .add("layers", jsonList(outcome.layerErrors, spellLayer, true))
      .add("changed", jsonList(accuracy.changed, spellChanged, true))
      .str(true);
}

}  // namespace ceras
