// Each layer beside its counterpart.
#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/integer.hpp"
#include "rewrite/activations.hpp"
#include "runtime/runner.hpp"
#include "verify/accuracy.hpp"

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

}  // namespace

std::vector<Accuracy::Signal> measureLayers(const Model& model, const Lineage& lineage,
                                            const data::Dataset& samples, const Workers& workers) {
  constexpr size_t kMostBatches = 16;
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

}  // namespace ceras
