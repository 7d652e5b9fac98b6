#include "verify/accuracy.hpp"

#include <algorithm>
#include <numeric>

#include "ir/dtype.hpp"
#include "metrics/variation.hpp"
#include "runtime/runner.hpp"
#include "verify/judges.hpp"

namespace ceras {
namespace {

void addNoise(metrics::Variation& variation, const Tensor& want, const Tensor& got) {
  // Text is either the same or all wrong.
  const bool isText = !isNumeric(want.dtype());
  const std::vector<double> theirs = isText ? std::vector{0.0} : want.values<double>();
  std::vector<double> ours = isText ? theirs : got.values<double>();
  if (isText ? got != want : got.shape() != want.shape()) ours.resize(theirs.size() + 1);
  variation.add(isText ? Ints() : want.shape(), theirs, ours);
}

std::unique_ptr<Judge> judgeFor(const Exam& exam, const data::Labels& labels) {
  switch (exam.reading.task()) {
    case Task::Detect: return judgeOfBoxes(exam.reading, exam.annotations);
    case Task::Segment: return judgeOfMasks(exam.reading, exam.annotations);
    default: return judgeOfClasses(labels);
  }
}

Tensors outputsFor(Runner& runner, const data::Dataset& set, size_t batch, const Tensors& inputs) {
  Tensors outputs = runner.run(inputs);
  for (Tensor& y : outputs) y = set.withoutFilling(y, batch);
  return outputs;
}

Tensor withErrorTimes(double factor, const Tensor& want, const Tensor& got) {
  if (!isFloat(got.dtype()) || got.shape() != want.shape()) return got;
  std::vector<double> numbers = got.values<double>();
  std::ranges::transform(
      numbers, want.values<double>(), numbers.begin(),
      [&](double ours, double theirs) { return theirs + factor * (ours - theirs); });
  return Tensor::of(got.shape(), numbers).as(got.dtype());
}

}  // namespace

std::optional<double> Accuracy::drop() const {
  if (isJudgedByLabels()) return *before - *after;
  return agreement ? std::optional(100 - *agreement) : std::nullopt;
}

Accuracy measureAccuracy(const Model& source, const Model& model, const data::Dataset& samples,
                         const Exam& exam, const Workers& workers, std::vector<size_t> batches) {
  const data::Labels labels = batches.empty() ? samples.labels() : data::Labels();
  if (batches.empty()) {
    batches.resize(samples.batches());
    std::iota(batches.begin(), batches.end(), 0);
  }
  const Tensors first = samples.batch(0);
  Runner theirs(source.clone(), first, workers.threads);
  Runner ours(model.clone(), first, workers.threads);
  std::optional<Runner> original;
  if (exam.original)
    original.emplace(exam.original->model.clone(), exam.original->samples.batch(0),
                     workers.threads);
  const std::unique_ptr<Judge> judge = judgeFor(exam, labels);
  Accuracy accuracy{exam.reading.task(), exam.original != nullptr};
  std::vector<metrics::Variation> variations(model.graph.outputs().size());
  Countdown countdown(workers.progress, "measuring accuracy", static_cast<double>(batches.size()));
  struct Batch {
    Tensors want;
    Tensors got;
    std::function<void()> score;
  };
  const auto run = [&](size_t i) {
    const size_t index = batches[i];
    const Tensors inputs = samples.batch(index);
    Batch batch{outputsFor(theirs, samples, index, inputs),
                outputsFor(ours, samples, index, inputs), [] {}};
    if (exam.handicaps.contains(index))
      batch.got[0] = withErrorTimes(exam.handicaps.at(index), batch.want[0], batch.got[0]);
    const data::Dataset& own = original ? exam.original->samples : samples;
    const Tensors before =
        original ? outputsFor(*original, own, index, own.batch(index)) : batch.want;
    if (!before.empty())
      batch.score = judge->read(index, {before[0], own}, {batch.got[0], samples});
    return batch;
  };
  parallelInOrder(batches.size(), workers.threads, run, [&](size_t i, const Batch& batch) {
    for (size_t k = 0; k < variations.size(); ++k)
      addNoise(variations[k], batch.want[k], batch.got[k]);
    batch.score();
    accuracy.samples += samples.samplesIn(batches[i]);
    countdown.advance();
  });
  for (const Value* output : model.graph.outputs())
    accuracy.outputs.push_back({output->name(), variations[accuracy.outputs.size()].noiseRatio()});
  judge->conclude(accuracy);
  return accuracy;
}

int64_t classesOf(const Model& model, const data::Dataset& samples) {
  const Tensors first = samples.batch(0);
  const Tensors outputs = Runner(model.clone(), first, 1).run(first);
  return outputs.empty() ? 0
                         : classesIn(samples.withoutFilling(outputs[0], 0), samples.samplesIn(0));
}

}  // namespace ceras
