// Takes a float model to the integers of a circuit:
//
//   1. What can be folded is, and approximated activations are aligned with their originals.
//   2. Backpropagation tells how much an error in each channel hurts the outputs. By that, layers
//      are cut into bands, channels are equalized, and the model's edges may stay in float.
//   3. Each tensor gets the range that loses least.
//   4. Each layer in turn is refitted to the integers that it gets, and its weights are rounded.
//
// A model that is quantized already keeps its scales, and skips all that needs data.
#include <algorithm>
#include <numeric>

#include "learn/align.hpp"
#include "learn/refit.hpp"
#include "learning.hpp"
#include "quant/edges.hpp"
#include "quant/equalize.hpp"
#include "quant/lowering.hpp"
#include "quant/prequantized.hpp"
#include "quant/ranges.hpp"
#include "rewrite/commit.hpp"
#include "schedule/bands.hpp"
#include "support/text.hpp"
#include "verify/accuracy.hpp"

namespace ceras::passes {
namespace {

constexpr const char* kQuantize = "quantize";

class Quantizer {
 public:
  Quantizer(Rewriter& rewriter, const Learning& learning, const QuantizeOptions& options)
      : rewriter_(rewriter),
        learning_(learning),
        options_(options),
        model_(rewriter.model()),
        log_(rewriter.log),
        arithmetic_(options.arithmetic) {}

  Quantized run() {
    checkQuantizable(model_.graph, learning_.calibration != nullptr);
    checkKeepFloat(model_.graph, options_.keepFloat);
    const bool quantized = quant::isQuantized(model_.graph);
    quantized ? takeScales() : prepareForIntegers(rewriter_, options_.keepFloat);
    if (learning_.calibration)
      calibration_.emplace(*learning_.calibration, model_.graph, learning_.workers);
    const learn::Calibration* data = calibration_ ? &*calibration_ : nullptr;
    if (!quantized) recoverFirst();
    followsApproximation_ = log_.approximated && !quantized;

    surveyOptions_ = {options_.keepFloat, quantized ? &stated_ : nullptr, data != nullptr,
                      arithmetic_.multiplierBits};
    examine();
    samplesNeeded_ = quant::samplesNeededFor(survey_);
    if (!quantized) reshape();
    rewriter_.edit({Effect::Approximation}, [&](Model& model) {
      const quant::Ranges ranges =
          quant::chooseRanges(model, survey_, arithmetic_, stated_.ranges, data, profiles_);
      quant::Lowered lowered =
          quant::lowerToIntegers(model, survey_, ranges, profiles_, arithmetic_, kQuantize);
      layers_ = std::move(lowered.layers);
      resultHarms_ = std::move(lowered.harms);
      roundings_.resize(layers_.size());
      quantized ? keepWeights(model.graph) : chooseWidths(model.graph);
    });
    recordOf(log_.records, kQuantize).rewrites += survey_.groups.size();
    Quantized result{report()};
    if (!calibration_ || calibration_->indices(true).empty()) return result;
    result.validation = measureValidation(rewriter_, learning_);
    log_.notes.push_back(fmt::format("--quantize: {}; on those {} have {:.1f} dB",
                                     calibration_->describe(), measuredEnds(model_),
                                     metrics::decibels(Loss::ofNoise(*result.validation).noise)));
    return result;
  }

 private:
  /// What became of a layer's weights.
  struct Rounding {
    bool constrained = false;
    double harm = 0;
  };

  void examine() {
    survey_ = quant::survey(model_, surveyOptions_);
    expectWeights(survey_);
    if (calibration_) profiles_ = quant::profilesOf(model_, survey_, *calibration_);
  }

  /// The rewrites of step 2.
  void reshape() {
    // The refit aims at the weights as they are now, before these have rounded them.
    rewriter_.lineage()->begin();
    bands_ = quant::cutIntoBands(
        rewriter_, survey_, arithmetic_, profiles_,
        options_.target
            ? schedule::bandWidths(model_, *options_.target, quant::SizeModel(arithmetic_))
            : nullptr,
        kQuantize);
    if (!bands_.empty()) examine();
    quant::equalizeChannels(rewriter_, survey_, arithmetic_, profiles_, kQuantize);
    surveyOptions_.edges = quant::moveEdges(rewriter_, survey_, arithmetic_, profiles_, kQuantize);
    if (surveyOptions_.edges.empty()) return;
    examine();
    quant::equalizeChannels(rewriter_, survey_, arithmetic_, profiles_, kQuantize);
  }

  /// Step 4 refits each integer layer, and does worse after an earlier refit. So of --recover only
  /// the alignment runs here, unless some layers will stay in float.
  void recoverFirst() {
    if (!log_.approximated || options_.recovered) return;
    if (std::ranges::any_of(quant::survey(model_, {options_.keepFloat}).floats,
                            &quant::FloatLayer::hasWeights))
      return recover(rewriter_, learning_);
    rewriter_.edit({Effect::Approximation}, [&](Model& model) {
      learn::alignActivations(model, *rewriter_.lineage(), *calibration_, kQuantize);
      removeDeadCode(model);
      makeNamesUnique(model.graph);
    });
  }

  void takeScales() {
    if (arithmetic_.name.empty()) arithmetic_.rounding = kernels::Rounding::HalfEven;
    // Sums in another order can tip a rounding, so this is no exact rewrite.
    rewriter_.edit({Effect::Approximation},
                   [&](Model& model) { stated_ = quant::takeWeights(model); });
    prepareForIntegers(rewriter_, options_.keepFloat, false);
    rewriter_.edit({Effect::Approximation},
                   [&](Model& model) { quant::takeActivations(model, arithmetic_, stated_); });
  }

  static void expectWeights(const quant::Survey& survey) {
    const auto hasWeights = [](const quant::LayerGroup& group) {
      return group.kind == quant::LayerGroup::Product;
    };
    if (std::any_of(survey.groups.begin(), survey.groups.end(), hasWeights)) return;
    const auto layer = std::ranges::find_if(survey.floats, &quant::FloatLayer::hasWeights);
    if (layer == survey.floats.end()) fail("the model has no Conv or Dense");
    fail("no Conv or Dense can become integers; for '{}', {}", layer->name, layer->reason);
  }

  quant::IntegerWeights round(size_t index, const learn::Fit& fit, const quant::RoundingTask& task,
                              const Workers& workers) const {
    return withContext([&] { return layers_[index].layer->describe(); },
                       [&] { return quant::roundWeights(fit, task, workers); });
  }

  quant::RoundingTask taskFor(size_t index, int64_t bits) const {
    return {arithmetic_, layers_[index].input, layers_[index].output, bits};
  }

  void store(Graph& graph, size_t index, const quant::IntegerWeights& weights, int64_t bits) {
    quant::fillIn(graph, layers_[index], weights.operands, bits);
    roundings_[index] = {weights.constrained,
                         quant::harmOf(layers_[index].profile, weights.noises)};
  }

  void keepWeights(Graph& graph) {
    constexpr double kNotableShare = 0.003;
    std::vector<std::string> rounded;
    std::vector<std::string> moved;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const GraphNode& layer = *layers_[i].layer;
      const std::vector<float>& own = stated_.integers.at(layer.name());
      quant::RoundingTask task = taskFor(i, arithmetic_.weightBits.back());
      withContext([&] { return layer.describe(); },
                  [&] { quant::keepScales(layers_[i].filters, own, task); });
      store(graph, i, round(i, {layers_[i].filters}, task, learning_.workers), task.bits);
      if (!quant::hasIntegers(layer, own)) rounded.push_back(layer.name());
      if (task.output.grid.bits <= 8 &&
          quant::shareMovedByBiases(layers_[i].filters, task) > kNotableShare)
        moved.push_back(layer.name());
    }
    if (!moved.empty()) {
      log_.warnings.push_back(fmt::format(
          "the biases of {} lie between the steps of their accumulators, so some results differ by "
          "one step; train with integer biases to have the model's own results. The first is '{}'",
          counted(moved.size(), "layer"), moved[0]));
    }
    log_.notes.push_back(
        fmt::format("--quantize: the model is quantized already, and keeps {}",
                    rounded.empty() ? "its scales and weights" : "the scales of its activations"));
    if (rounded.empty()) return;
    log_.warnings.push_back(fmt::format(
        "the weights of {} were rounded again, since a map of each input channel was folded into "
        "them or the arithmetic cannot hold them: '{}'",
        counted(rounded.size(), "layer"), join(rounded, "', '")));
  }

  /// `also` sees each layer's refit.
  void learnWeights(
      Graph& graph, const Ints& widths,
      const std::function<void(size_t, const learn::Fit&, const Workers&)>& also = nullptr) {
    std::vector<learn::RefitTask> tasks;
    tasks.reserve(layers_.size());
    for (const quant::OpenLayer& open : layers_) {
      const bool isFine = widths[tasks.size()] >= 8 && !followsApproximation_;
      tasks.push_back({open.layer, open.target, [&] { return open.filters; }, open.input.scale,
                       static_cast<double>(open.input.zero),
                       isFine ? learn::Effort::Quick : learn::Effort::Thorough});
    }
    learn::refitInOrder(model_, rewriter_.lineage()->reference(), tasks, *calibration_,
                        "rounding weights",
                        [&](size_t i, const learn::Fit& fit, const Workers& workers) {
                          store(graph, i, round(i, fit, taskFor(i, widths[i]), workers), widths[i]);
                          if (also) also(i, fit, workers.part(0));
                        });
  }

  bool keepsAccuracy() const {
    return !measureLoss(rewriter_, learning_, true).exceeds(*options_.maxDrop);
  }

  /// Sorts all ways to narrow a layer by the harm that they add for each bit that they save, and
  /// finds by bisection how many of them the accuracy allows.
  void chooseWidths(Graph& graph) {
    const Ints& choices = arithmetic_.weightBits;
    const Ints widest(layers_.size(), choices.back());
    if (choices.size() == 1 || !options_.maxDrop) {
      if (choices.size() > 1)
        log_.warnings.emplace_back(
            "without --max-drop, every layer takes the widest of 'weight_bits'");
      return learnWeights(graph, widest);
    }
    std::vector<std::tuple<double, size_t, int64_t>>
        steps;  // The cost, the layer and its new width.
    learnWeights(graph, widest, [&](size_t i, const learn::Fit& fit, const Workers& workers) {
      double wider = roundings_[i].harm;
      for (size_t k = choices.size() - 1; k-- > 0;) {
        const double harm = quant::harmOf(layers_[i].profile,
                                          round(i, fit, taskFor(i, choices[k]), workers).noises);
        const auto saved =
            static_cast<double>((choices[k + 1] - choices[k]) * std::ssize(fit.filters.rows));
        steps.emplace_back((harm - std::exchange(wider, harm)) / saved, i, choices[k]);
      }
    });
    std::sort(steps.begin(), steps.end());
    size_t good = 0;
    size_t bad = keepsAccuracy() ? steps.size() + 1 : 1;
    Graph best = model_.graph.clone();
    std::vector<Rounding> roundings = roundings_;
    for (size_t count = steps.size(); good + 1 < bad; count = std::midpoint(good, bad)) {
      Ints widths = widest;
      for (const auto& [cost, i, bits] : std::span(steps).first(count))
        widths[i] = std::min(widths[i], bits);
      learnWeights(graph, widths);
      (keepsAccuracy() ? good : bad) = count;
      if (good == count) std::tie(best, roundings) = std::pair(model_.graph.clone(), roundings_);
    }
    layers_.clear();
    graph = std::move(best);
    roundings_ = std::move(roundings);
    log_.notes.push_back(fmt::format(
        "--quantize: the widths were chosen on the {}, so confirm the accuracy on others",
        learning_.samples ? "samples" : "calibration samples"));
  }

  quant::Quantization report() {
    quant::Quantization result =
        quant::describeIntegers(model_, calibration_ ? &*calibration_ : nullptr);
    result.arithmetic = arithmetic_;
    result.floats = std::move(survey_.floats);
    result.followsApproximation = followsApproximation_;
    result.bands = std::move(bands_);
    std::vector<std::string> narrowed;
    size_t next = 0;
    for (quant::Quantization::Layer& layer : result.layers) {
      const Rounding rounding = layer.weightBits > 0 ? roundings_[next++] : Rounding();
      layer.constrained = rounding.constrained;
      layer.weightHarm = rounding.harm;
      layer.resultHarm = resultHarms_[layer.name];
      if (layer.constrained) narrowed.push_back(layer.name);
    }
    if (!narrowed.empty()) {
      log_.warnings.push_back(
          fmt::format("the weights of {} were constrained, so that no sum can pass the {} bits of "
                      "'accumulator_bits'; the first is '{}'",
                      counted(narrowed.size(), "layer"), arithmetic_.accumulatorBits, narrowed[0]));
    }
    const auto wide =
        std::find_if(result.layers.begin(), result.layers.end(), [&](const auto& layer) {
          return layer.grid.bits > std::max(arithmetic_.activationBits, arithmetic_.tableBits);
        });
    if (wide != result.layers.end() && !calibration_) {
      log_.warnings.push_back(fmt::format(
          "some results, first that of '{}', have {} bits; where the model gives no scale, "
          "--calibration PATH narrows them",
          wide->name, wide->grid.bits));
    }
    if (calibration_ && calibration_->samples() < samplesNeeded_) {
      log_.warnings.push_back(
          fmt::format("{} too few for good ranges and weights; this model needs at least {}, and a "
                      "hundred are better",
                      calibration_->samples() == 1
                          ? "1 calibration sample is"
                          : counted(calibration_->samples(), "calibration sample") + " are",
                      samplesNeeded_));
    }
    return result;
  }

  Rewriter& rewriter_;
  const Learning& learning_;
  const QuantizeOptions& options_;
  const Model& model_;
  PassLog& log_;
  quant::Arithmetic arithmetic_;
  quant::Prequantized stated_;
  std::optional<learn::Calibration> calibration_;
  bool followsApproximation_ = false;
  size_t samplesNeeded_ = 0;
  quant::SurveyOptions surveyOptions_;
  quant::Survey survey_;
  quant::Profiles profiles_;
  std::vector<quant::BandedLayer> bands_;
  std::vector<quant::OpenLayer> layers_;
  std::map<std::string, double> resultHarms_;
  std::vector<Rounding> roundings_;
};

}  // namespace

void checkQuantizable(const Graph& graph, bool hasCalibration) {
  if (ops::hasIntegerLayers(graph)) fail("the model has integer layers already");
  if (!quant::isQuantized(graph) && !hasCalibration)
    fail("a float model needs --calibration PATH, such as a folder of a hundred images");
}

void checkKeepFloat(const Graph& graph, const std::vector<std::string>& patterns) {
  std::vector<std::string> names;
  for (const GraphNode& node : graph.nodes()) names.push_back(node.name());
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const GraphNode& node) { return quant::isNamedBy(node, {pattern}); };
    if (std::none_of(graph.nodes().begin(), graph.nodes().end(), matches))
      fail("--keep-float '{}' names no layer{}", pattern, suggestion(pattern, names));
  }
}

Quantized quantize(Rewriter& rewriter, const Learning& learning, const QuantizeOptions& options) {
  return Quantizer(rewriter, learning, options).run();
}

}  // namespace ceras::passes
