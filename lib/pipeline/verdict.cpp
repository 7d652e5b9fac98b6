#include "pipeline/verdict.hpp"

#include <algorithm>

#include "ops/activation.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// The estimates of what rounding costs are within a few dB. A noise far above them comes from the
/// approximations before it.
bool roundingIsToBlame(const Outcome& outcome) {
  constexpr double kFarAbove = 10;
  if (!outcome.quantization) return false;
  double harm = 0;
  for (const quant::Quantization::Layer& layer : outcome.quantization->layers) harm += layer.harm();
  return harm > 0 && (!outcome.quantization->followsApproximation || !outcome.loss ||
                      outcome.loss->noise < kFarAbove * harm);
}

void blameRounding(Outcome& outcome) {
  std::unordered_map<std::string, double> harms;
  for (const quant::Quantization::Layer& layer : outcome.quantization->layers)
    harms[layer.name] = layer.harm();
  for (Accuracy::Signal& layer : outcome.layerErrors) layer.harm = harms[layer.name];
}

std::string roundingCause(const quant::Quantization& quantization) {
  using Layer = quant::Quantization::Layer;
  double results = 0;
  double weights = 0;
  for (const Layer& layer : quantization.layers) {
    results += layer.resultHarm;
    weights += layer.weightHarm;
  }
  const bool ofWeights = weights > results;
  const Layer& worst = *std::ranges::max_element(
      quantization.layers, {}, ofWeights ? &Layer::weightHarm : &Layer::resultHarm);
  const quant::Arithmetic& arithmetic = quantization.arithmetic;
  const char* advice =
      ofWeights ? (arithmetic.scalesByChannel ? "more 'weight_bits'"
                                              : "more 'weight_bits', or 'weight_scales' by channel")
                : "more 'activation_bits'";
  return fmt::format(
      "Most of the noise comes from rounding the {}, above all in '{}'. Try an --arithmetic with "
      "{}, more calibration data, or --keep-float for the layers that --explain lists",
      ofWeights ? "weights" : "activations", worst.name, advice);
}

std::string approximationCause(const Job& job, const Outcome& outcome) {
  if (job.prune.value_or(1) < 1)
    return "The cause is --prune, which a compact network does not bear. Try a greater share, or "
           "more calibration data";
  const auto worst = std::ranges::max_element(outcome.layerErrors, {}, &Accuracy::Signal::added);
  return fmt::format("The cause is an approximate rewrite{}. Try {}",
                     worst != outcome.layerErrors.end() && worst->added > 0
                         ? fmt::format(", and most noise arises at '{}'", worst->name)
                         : "",
                     job.learns() ? "to leave it out, or more calibration data"
                                  : "--recover --calibration PATH, or leave it out");
}

}  // namespace

void adviseOnTables(const Model& source, const Model& model, const target::Target& target,
                    std::vector<std::string>& notes) {
  using Kind = ops::Activation::Kind;
  const auto count = [](const Model& own, std::initializer_list<Kind> kinds) {
    return std::ranges::count_if(own.graph.nodes(), [&](const Node& layer) {
      return std::ranges::count(kinds, ops::activationOf(layer).value_or(ops::Activation()).kind) >
             0;
    });
  };
  const auto smooth = {Kind::Swish, Kind::Sigmoid};
  if (count(model, smooth) >= count(source, smooth) ||
      count(model, {Kind::HardSwish}) <= count(source, {Kind::HardSwish}))
    return;
  for (const target::Unit& unit : target.units) {
    if (std::ranges::count(unit.chains, std::vector<std::string>{"Table"}) == 0) continue;
    notes.push_back(
        fmt::format("'{}' has a table, which runs Swish itself and loses less; Hard-Swish is for a "
                    "circuit with none",
                    unit.name));
    return;
  }
}

void judgeLoss(const Job& job, Rewriter& rewriter, const passes::Learning& learning,
               Outcome& outcome) {
  outcome.approximated = rewriter.log.approximated || learning.exam.original;
  if (!outcome.approximated && !job.maxDrop) return;
  std::string obstacle = "--samples PATH or --calibration PATH measures it";
  if (!job.quantize) obstacle += ", and --recover wins back what was lost";
  try {
    if (learning.samples || learning.calibration)
      outcome.loss = passes::measureLoss(rewriter, learning, job.maxDrop.has_value(),
                                         {outcome.accuracy ? &*outcome.accuracy : nullptr,
                                          outcome.validation ? &*outcome.validation : nullptr});
  } catch (const Unsupported& error) {
    obstacle = error.what();
  }
  const bool rounding = roundingIsToBlame(outcome);
  if (rounding) blameRounding(outcome);
  if (!outcome.loss) {
    if (job.maxDrop) outcome.failure = "--max-drop cannot be checked: " + obstacle;
    if (!job.maxDrop)
      outcome.warnings.push_back("the model was approximated, and its accuracy was not measured; " +
                                 obstacle);
    return;
  }
  const Loss& loss = *outcome.loss;
  std::string cause =
      rounding ? roundingCause(*outcome.quantization) : approximationCause(job, outcome);
  if (learning.exam.original) {
    constexpr double kTellingNoise = 0.05;  // Beside the source at the new size.
    cause = "That includes what the new --input-shape costs" +
            (loss.noise > kTellingNoise ? ". " + cause : "");
  }
  if (job.maxDrop) {
    if (loss.exceeds(*job.maxDrop))
      outcome.failure =
          fmt::format("{}, and --max-drop is {}. {}", loss.describe(), *job.maxDrop, cause);
  } else if (loss.isRuin()) {
    outcome.failure =
        fmt::format("the result is ruined: {}. {}. --max-drop POINTS allows a greater loss",
                    loss.describe(), cause);
  } else if (loss.isNotable()) {
    outcome.warnings.push_back(fmt::format("{}. {}", loss.describe(), cause));
  }
}

}  // namespace ceras
