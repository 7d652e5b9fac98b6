// Accuracy in the summary and in the report.
#include <algorithm>

#include "report/outcome.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {

std::string accuracyText(const Accuracy& accuracy) {
  std::string text = fmt::format("Accuracy on {}\n", counted(accuracy.samples, "sample"));
  const bool isOfClasses = accuracy.task == Task::Classify;
  const char* unit = isOfClasses ? "%" : "";
  const auto within = [&](double first, bool applies) {
    const auto& interval = accuracy.dropInterval;
    return applies && interval && (*interval)[0] < (*interval)[1]
               ? fmt::format("    95% interval: {:.2f} to {:.2f}\n", first - (*interval)[1],
                             first - (*interval)[0])
               : "";
  };
  if (accuracy.before) {
    text += fmt::format("  {}: {:.2f}{} before{}, {:.2f}{} after ({})\n",
                        namesOf(accuracy.task).metric, *accuracy.before, unit,
                        accuracy.isResized ? " at its own size" : "", *accuracy.after, unit,
                        accuracy.isJudgedByLabels()
                            ? fmt::format("{:+.2f} points", *accuracy.after - *accuracy.before)
                            : "these labels prove nothing");
    text += within(0, accuracy.isJudgedByLabels());
  }
  if (accuracy.agreement) {
    text += fmt::format("  agreement with the source: {:.2f}{}\n", *accuracy.agreement,
                        isOfClasses ? "%" : fmt::format(" {}", namesOf(accuracy.task).metric));
    text += within(100, !accuracy.isJudgedByLabels());
  }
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
  return {{"metric", loss.key()},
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
  const bool isOfClasses = accuracy.task == Task::Classify;
  const auto spellChanged = [&](const Accuracy::Changed& sample) {
    JsonTree object{{"sample", sample.sample}};
    object.update(isOfClasses ? JsonTree{{"before", sample.before},
                                         {"after", sample.after},
                                         {"label", orNull(sample.label)}}
                              : JsonTree{{"agreement", withDigits(4, sample.agreement)}});
    addIfAny(object, {{"file", sample.name}});
    return object;
  };
  const auto spellPoints = [](double points) { return withDigits(4, points); };
  const char* metric = namesOf(accuracy.task).key;
  return {
      {"samples", accuracy.samples},
      {"metric", accuracy.drop() || !isOfClasses ? JsonTree(metric) : JsonTree()},
      {"before", withDigits(6, accuracy.before)},
      {"after", withDigits(6, accuracy.after)},
      {"agreement", withDigits(6, accuracy.agreement)},
      {"drop_interval",
       accuracy.dropInterval ? jsonList(*accuracy.dropInterval, spellPoints) : JsonTree()},
      {"top1_before", withDigits(6, isOfClasses ? accuracy.before : std::nullopt)},
      {"top1_after", withDigits(6, isOfClasses ? accuracy.after : std::nullopt)},
      {"judged_by",
       accuracy.drop() ? JsonTree(accuracy.isJudgedByLabels() ? metric : "agreement") : JsonTree()},
      {"outputs", jsonList(accuracy.outputs, spellOutput)},
      {"layers", jsonList(outcome.layerErrors, spellLayer)},
      {"changed", jsonList(accuracy.changed, spellChanged)}};
}

}  // namespace ceras
