// Measures a model that is being changed beside its source.
#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "learning.hpp"
#include "runtime/runner.hpp"

namespace ceras::passes {
namespace {

bool hasComparableOutputs(const Model& model) {
  return std::ranges::equal(comparableEnds(model.graph), model.graph.outputs());
}

Accuracy measureEnds(Rewriter& rewriter, const Learning& learning, const data::Dataset& set,
                     const std::vector<size_t>& batches) {
  const Model& model = rewriter.model();
  if (hasComparableOutputs(model))
    return measureAccuracy(*learning.source, model, set, {}, learning.workers, batches);
  Lineage& lineage = *rewriter.lineage();
  lineage.begin();
  lineage.settle();
  Values ends = comparableEnds(model.graph);
  std::erase_if(ends, [](const Value* end) { return !Lineage::counterpartOf(end); });
  if (ends.empty()) fail<Unsupported>("no layer of the model can be run and compared");
  Values counterparts;
  for (const Value* end : ends) counterparts.push_back(Lineage::counterpartOf(end));
  return measureAccuracy(partOf(lineage.reference(), counterparts), partOf(model, ends), set, {},
                         learning.workers, batches);
}

/// By the answers if there are any, and else by the ends.
Accuracy measureAnswers(Rewriter& rewriter, const Learning& learning, const data::Dataset& set,
                        const std::vector<size_t>& batches,
                        std::map<size_t, double> handicaps = {}) {
  const bool isComparable = hasComparableOutputs(rewriter.model());
  if (isComparable || learning.exam.reading.task() != Task::Classify) {
    const Exam unlabelled{.reading = learning.exam.reading, .handicaps = std::move(handicaps)};
    Accuracy accuracy = measureAccuracy(*learning.source, rewriter.model(), set,
                                        &set == learning.samples ? learning.exam : unlabelled,
                                        learning.workers, batches);
    if (isComparable || accuracy.drop()) return accuracy;
  }
  return measureEnds(rewriter, learning, set, batches);
}

/// A few samples that nothing was fitted to tell the noise well, but a share of classes needs many.
Loss lossOnCalibration(Rewriter& rewriter, const Learning& learning, bool promises,
                       const Accuracy* known) {
  constexpr size_t kEnoughAnswers = 128;
  constexpr double kHarmlessNoise = 0.01;
  const data::Dataset& set = *learning.calibration;
  std::vector<size_t> batches =
      learning.learns ? learn::validationBatches(set) : std::vector<size_t>();
  std::optional<Accuracy> unseen;
  if (!batches.empty()) {
    unseen = known ? *known : measureAnswers(rewriter, learning, set, batches);
    if (unseen->typicalError == 0 || unseen->samples >= kEnoughAnswers)
      return Loss::of(*unseen, promises);
    const Loss noise = Loss::ofNoise(*unseen);
    if (!promises && unseen->changed.empty() && noise.noise < kHarmlessNoise) return noise;
  }
  const size_t unseenCount = batches.size();
  for (const size_t batch : learn::chosenBatches(set)) {
    if (batches.size() * set.batchSize() < kEnoughAnswers &&
        std::ranges::count(batches, batch) == 0)
      batches.push_back(batch);
  }
  // Samples that were fitted to do better than new ones, so their errors are raised to match.
  std::map<size_t, double> handicaps;
  if (const auto fitted = std::span(batches).subspan(unseenCount); unseen && !fitted.empty()) {
    const auto few = fitted.first(std::min(fitted.size(), unseenCount));
    const double error =
        measureAnswers(rewriter, learning, set, {few.begin(), few.end()}).typicalError;
    if (error == 0) return Loss::of(*unseen, promises);
    for (const size_t batch : fitted)
      handicaps[batch] = std::sqrt(std::max(unseen->typicalError / error, 1.0));
  }
  return Loss::of(measureAnswers(rewriter, learning, set, batches, handicaps), promises);
}

}  // namespace

const char* measuredEnds(const Model& model) {
  return hasComparableOutputs(model) ? "the outputs" : "the last values that can be compared";
}

Accuracy measureValidation(Rewriter& rewriter, const Learning& learning) {
  const data::Dataset& set = *learning.calibration;
  const std::vector<size_t> batches = learn::validationBatches(set);
  return hasComparableOutputs(rewriter.model()) ? measureAnswers(rewriter, learning, set, batches)
                                                : measureEnds(rewriter, learning, set, batches);
}

Loss measureLoss(Rewriter& rewriter, const Learning& learning, bool promises, Measured known) {
  const bool isComparable = hasComparableOutputs(rewriter.model());
  if (known.onSamples && (known.onSamples->drop() || isComparable))
    return Loss::of(*known.onSamples, promises);
  if (learning.samples)
    return Loss::of(measureAnswers(rewriter, learning, *learning.samples, {}), promises);
  Loss loss =
      lossOnCalibration(rewriter, learning, promises, isComparable ? known.onValidation : nullptr);
  loss.onCalibration = true;
  return loss;
}

}  // namespace ceras::passes
