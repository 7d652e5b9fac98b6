#include "verify/accuracy.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/evaluator.hpp"
#include "metrics/classes.hpp"
#include "metrics/variation.hpp"
#include "ops/common.hpp"
#include "ops/integer.hpp"
#include "rewrite/activations.hpp"
#include "runtime/runner.hpp"

namespace ceras {
namespace {

using metrics::decibels;
using metrics::Noise;

Noise noiseOf(const Tensor& got, const Tensor& want) {
  if (got.shape() != want.shape()) return {0, INFINITY};
  if (!isNumeric(got.dtype())) return {0, got == want ? 0 : INFINITY};
  const Tensor wideGot = got.as(DType::Float64);
  const Tensor wideWant = want.as(DType::Float64);
  const auto count = static_cast<size_t>(got.size());
  return Noise::of({wideGot.data<double>(), count}, {wideWant.data<double>(), count});
}

/// 0 unless `scores` has one row of several for each of the samples.
int64_t classesIn(const Tensor& scores, size_t samples) {
  const Ints& shape = scores.shape();
  const int64_t classes = scores.size() / static_cast<int64_t>(samples);
  const bool rows = shape.size() > 1 ? shape[0] == static_cast<int64_t>(samples) : samples == 1;
  return rows && classes > 1 && isNumeric(scores.dtype()) && ops::contains(shape, classes) ? classes
                                                                                           : 0;
}

std::array<double, 2> reachOf(const ops::Grid& grid) {
  return {grid.realOf(grid.lowest()), grid.realOf(grid.highest())};
}

/// A grid leaves out what its readers do not mind. If they do, the error shows there.
Tensor withinReach(const Tensor& x, const ops::Grid& grid) {
  std::vector<float> numbers = x.values<float>();
  const auto [low, high] = reachOf(grid);
  for (float& number : numbers)
    number = std::clamp(number, static_cast<float>(low), static_cast<float>(high));
  return Tensor::of(x.shape(), numbers);
}

Ints histogramOf(const Tensor& x, const ops::Grid& grid) {
  using Signal = Accuracy::Signal;
  const auto [low, high] = reachOf(grid);
  const double first = low - Signal::kMargin * (high - low);
  const double scale = Signal::kBins / ((1 + 2 * Signal::kMargin) * (high - low));
  const Tensor floats = x.as(DType::Float32);
  Ints counts(Signal::kBins);
  for (const float number : std::span(floats.data<float>(), floats.size())) {
    const double bin = (number - first) * scale;
    ++counts[bin > 0 ? static_cast<size_t>(std::min(bin, Signal::kBins - 1.0)) : 0];
  }
  return counts;
}

/// Labels that are wrong hide a loss: what the source gets wrong, the result cannot lose.
std::vector<std::string> doubtsAbout(const data::Labels& labels, const Accuracy& accuracy,
                                     const Ints& sourceAnswers) {
  std::vector<std::string> doubts;
  const int64_t highest = std::ranges::max(labels.classes);
  if (labels.names > 0 && static_cast<int64_t>(labels.names) != accuracy.classes) {
    doubts.push_back(fmt::format(
        "sub-folders or labels name {} classes and the model has {}, so their sorted order may not "
        "be the model's; give the classes' numbers with --labels",
        labels.names, accuracy.classes));
  } else if (highest >= accuracy.classes) {
    doubts.push_back(fmt::format("a label is {}, and the model's classes are 0 to {}", highest,
                                 accuracy.classes - 1));
  }
  if (metrics::isNearChance(sourceAnswers, labels.classes)) {
    doubts.push_back(fmt::format(
        "the source model itself scores {:.1f}% on {}, which is near chance ({:.1f}%); check the "
        "labels, and the preprocessing: --preprocess, --mean, --std, --pixel-range, --bgr and "
        "--resize",
        *accuracy.top1Before, counted(accuracy.samples, "sample"),
        metrics::chanceOf(sourceAnswers, labels.classes)));
  }
  return doubts;
}

/// What two models give for the same samples.
class SideBySide {
 public:
  explicit SideBySide(size_t outputs) : variations_(outputs) {}

  void add(const Tensors& want, const Tensors& got, size_t samples) {
    for (size_t i = 0; i < want.size(); ++i) {
      // Text is either the same or all wrong.
      const bool isText = !isNumeric(want[i].dtype());
      const std::vector<double> theirs = isText ? std::vector{0.0} : want[i].values<double>();
      std::vector<double> ours = isText ? theirs : got[i].values<double>();
      if (isText ? got[i] != want[i] : got[i].shape() != want[i].shape())
        ours.resize(theirs.size() + 1);
      variations_[i].add(isText ? Ints() : want[i].shape(), theirs, ours);
      if (i == 0) classes = ours.size() == theirs.size() ? classesIn(want[0], samples) : 0;
      if (i == 0 && classes > 0) addAnswers(theirs, ours);
    }
  }
  double noiseOf(size_t output) const { return variations_[output].noiseRatio(); }

  int64_t classes = 0;
  Ints before;
  Ints after;
  metrics::Confidence confidence;
  double logErrors = 0;

 private:
  void addAnswers(std::span<const double> want, std::span<const double> got) {
    logErrors += std::log(std::inner_product(want.begin(), want.end(), got.begin(),
                                             std::numeric_limits<double>::min(), std::plus(),
                                             [](double a, double b) { return (a - b) * (a - b); }));
    std::ranges::copy(metrics::answersIn(want, classes), std::back_inserter(before));
    for (const int64_t answer : metrics::answersIn(got, classes)) {
      after.push_back(answer);
      confidence.add(want.first(classes), answer);
      want = want.subspan(classes);
    }
  }

  std::vector<metrics::Variation> variations_;
};

}  // namespace

std::optional<double> Accuracy::drop() const {
  if (isJudgedByLabels()) return *top1Before - *top1After;
  return agreement ? std::optional(100 - *agreement) : std::nullopt;
}

Accuracy measureAccuracy(const Model& source, const Model& model, const data::Dataset& samples,
                         const Workers& workers, std::vector<size_t> batches) {
  const Ints labels = batches.empty() ? samples.labels().classes : Ints();
  if (batches.empty()) {
    batches.resize(samples.batches());
    std::iota(batches.begin(), batches.end(), 0);
  }
  const Tensors first = samples.batch(0);
  Runner theirs(source.clone(), first, workers.threads);
  Runner ours(model.clone(), first, workers.threads);
  Accuracy accuracy;
  SideBySide comparison(model.graph.outputs().size());
  Countdown countdown(workers.progress, "measuring accuracy", static_cast<double>(batches.size()));
  parallelInOrder(
      batches.size(), workers.threads,
      [&](size_t i) {
        const Tensors inputs = samples.batch(batches[i]);
        std::array both{theirs.run(inputs), ours.run(inputs)};
        for (Tensors& outputs : both) {
          for (Tensor& y : outputs) y = samples.withoutFilling(y, batches[i]);
        }
        return both;
      },
      [&](size_t i, const std::array<Tensors, 2>& both) {
        comparison.add(both[0], both[1], samples.samplesIn(batches[i]));
        accuracy.samples += samples.samplesIn(batches[i]);
        countdown.advance();
      });
  for (const Value* output : model.graph.outputs())
    accuracy.outputs.push_back({output->name(), comparison.noiseOf(accuracy.outputs.size())});
  const Ints& before = comparison.before;
  const Ints& after = comparison.after;
  if (before.size() != accuracy.samples) return accuracy;
  accuracy.classes = comparison.classes;
  accuracy.typicalError = std::exp(comparison.logErrors / static_cast<double>(batches.size()));
  if (!ops::allEqual(before, before.at(0)))
    accuracy.likelyDrop = comparison.confidence.likelyDrop();
  for (size_t i = 0; i < before.size() && accuracy.changed.size() < Accuracy::kMostChanged; ++i) {
    if (before[i] == after[i]) continue;
    accuracy.changed.push_back({i, before[i], after[i],
                                labels.empty() ? std::nullopt : std::optional(labels[i]),
                                samples.nameOfSample(i)});
  }
  accuracy.agreement = metrics::agreement(after, before);
  if (labels.empty()) return accuracy;
  accuracy.top1Before = metrics::agreement(before, labels);
  accuracy.top1After = metrics::agreement(after, labels);
  accuracy.doubts = doubtsAbout(samples.labels(), accuracy, before);
  return accuracy;
}

std::vector<Accuracy::Signal> measureLayers(const Model& model, const Lineage& lineage,
                                            const data::Dataset& samples, const Workers& workers) {
  constexpr size_t kMostBatches = 32;
  const std::vector<const GraphNode*> nodes = executionOrder(reachableEnds(model.graph), {});
  const auto grids = ops::gridsOf(model.graph);
  Values values;
  Values counterparts;
  for (const GraphNode* node : nodes) {
    const Value* y = node->output();
    if (activationIn(*node) || isComputable(y) ||
        (!isFloat(y->type().dtype) && !grids.contains(y)) || !Lineage::counterpartOf(y))
      continue;
    values.push_back(y);
    counterparts.push_back(Lineage::counterpartOf(y));
  }
  const Tensors first = samples.batch(0);
  Runner ours(partOf(model, values), first, workers.threads);
  Runner theirs(partOf(lineage.reference(), counterparts), first, workers.threads);
  const size_t count = std::min(samples.batches(), kMostBatches);
  std::unordered_map<const Value*, Noise> noises;
  std::unordered_map<const Value*, Ints> histograms;
  Countdown countdown(workers.progress, "measuring each layer", static_cast<double>(count));
  parallelInOrder(
      count, workers.threads,
      [&](size_t i) {
        const Tensors inputs = samples.batch(i * samples.batches() / count);
        std::pair batch{std::vector<Noise>(values.size()), std::vector<Ints>(values.size())};
        const auto compare = [&](size_t k, Tensor got, Tensor want) {
          if (const auto grid = grids.find(values[k]); grid != grids.end()) {
            batch.second[k] = histogramOf(want, grid->second);
            got = grid->second.realsOf(got);
            want = withinReach(want, grid->second);
          }
          batch.first[k] = noiseOf(got, want);
        };
        theirs.run(inputs, [&](const Tensors& want) {
          ours.run(inputs, [&](const Tensors& got) {
            parallelFor(got.size(), theirs.threadsOfARun(),
                        [&](size_t k, int) { compare(k, got[k], want[k]); });
          });
        });
        return batch;
      },
      [&](size_t, const std::pair<std::vector<Noise>, std::vector<Ints>>& batch) {
        for (size_t i = 0; i < values.size(); ++i) {
          noises[values[i]] += batch.first[i];
          Ints& sums = histograms[values[i]];
          sums.resize(batch.second[i].size());
          std::ranges::transform(sums, batch.second[i], sums.begin(), std::plus());
        }
        countdown.advance();
      });

  std::vector<Accuracy::Signal> layers;
  std::unordered_map<const Value*, double>
      ratios;  // A value that was not measured has its inputs'.
  for (const GraphNode* node : nodes) {
    double inherited = 0;
    for (const Value* read : node->reads()) inherited = std::max(inherited, ratios[read]);
    for (const Value* result : node->outputs()) ratios[result] = inherited;
    if (!noises.contains(node->output())) continue;
    const double own = ratios[node->output()] = noises[node->output()].ratio();
    layers.push_back(
        {shownName(*node), decibels(own), std::isfinite(own - inherited) ? own - inherited : 0});
    if (!grids.contains(node->output())) continue;
    layers.back().range = reachOf(grids.at(node->output()));
    layers.back().histogram = histograms[node->output()];
  }
  return layers;
}

int64_t classesOf(const Model& model, const data::Dataset& samples) {
  const Tensors first = samples.batch(0);
  const Tensors outputs = Runner(model.clone(), first, 1).run(first);
  return outputs.empty() ? 0
                         : classesIn(samples.withoutFilling(outputs[0], 0), samples.samplesIn(0));
}

}  // namespace ceras
