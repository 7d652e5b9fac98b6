// Accuracy in the summary and in the report.
#include <algorithm>

#include "report/outcome.hpp"
#include "support/json_tree.hpp"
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
  for (const Accuracy::Output& output : accuracy.outputs)
    text += fmt::format("  output '{}': signal-to-noise ratio {:.1f} dB\n", printable(output.name),
                        metrics::decibels(output.noise));
  return text;
}

std::string worstLayersText(const Outcome& outcome, size_t count) {
  std::vector<Accuracy::Signal> layers = outcome.layerErrors;
  std::erase_if(layers, [](const Accuracy::Signal& layer) { return !(layer.blame() > 0); });
  std::ranges::stable_sort(layers, std::greater(), &Accuracy::Signal::blame);
  layers.resize(std::min(layers.size(), count));
  std::string text = layers.empty() ? "" : "Layers that add most error\n";
  for (const Accuracy::Signal& layer : layers) {
    text += fmt::format(
        "  '{}': {}\n", printable(layer.name),
        layer.harm ? fmt::format("its rounding alone leaves the outputs about {:.0f} dB",
                                 metrics::decibels(*layer.harm))
                   : fmt::format("adds noise {:.1f} dB below its signal, and leaves {:.1f} dB",
                                 metrics::decibels(layer.added), layer.snrDb));
  }
  return text;
}

JsonTree lossJson(const Loss& loss) {
  return {{"metric", std::array{"top1", "agreement", "likely_top1", "noise"}.at(loss.metric)},
          {"points", std::round(100 * loss.points) / 100},
          {"notable", loss.isNotable()},
          {"on", loss.onCalibration ? "calibration" : "samples"},
          {"samples", loss.samples}};
}

JsonTree accuracyJson(const Outcome& outcome) {
  const Accuracy& accuracy = *outcome.accuracy;
  const auto spellSignal = [](const std::string& name, double decibels) -> JsonTree {
    return {{"name", name}, {"snr_db", std::round(100 * decibels) / 100}};
  };
  const auto spellOutput = [&](const Accuracy::Output& output) {
    return spellSignal(output.name, metrics::decibels(output.noise));
  };
  const auto spellLayer = [&](const Accuracy::Signal& layer) {
    JsonTree object = spellSignal(layer.name, layer.snrDb);
    object["added_noise"] = withDigits(3, layer.added);
    return object;
  };
  const auto spellChanged = [](const Accuracy::Changed& sample) {
    JsonTree object{{"sample", sample.sample},
                    {"before", sample.before},
                    {"after", sample.after},
                    {"label", orNull(sample.label)}};
    addIfAny(object, {{"file", sample.name}});
    return object;
  };
  return {
      {"samples", accuracy.samples},
      {"agreement", withDigits(6, accuracy.agreement)},
      {"top1_before", withDigits(6, accuracy.top1Before)},
      {"top1_after", withDigits(6, accuracy.top1After)},
      {"judged_by",
       accuracy.drop() ? JsonTree(accuracy.isJudgedByLabels() ? "top1" : "agreement") : JsonTree()},
      {"outputs", jsonList(accuracy.outputs, spellOutput)},
      {"layers", jsonList(outcome.layerErrors, spellLayer)},
      {"changed", jsonList(accuracy.changed, spellChanged)}};
}

}  // namespace ceras
