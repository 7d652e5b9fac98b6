#include "prune/trials.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "metrics/variation.hpp"
#include "ops/common.hpp"
#include "runtime/runner.hpp"

namespace ceras::pruning {
namespace {

/// Nearly all of a detector's candidates are background, whose classes and boxes nobody reads. So
/// this compares the confidences themselves, and counts a box by its confidence.
double harmToBoxes(const analysis::BoxOutput& boxes, const Tensor& want, const Tensor& got) {
  const auto rowsOf = [&](const Tensor& y) {
    return (boxes.isByRow ? y : ops::transposed(y, {0, 2, 1})).as(DType::Float32);
  };
  const Tensor theirs = rowsOf(want);
  const Tensor ours = rowsOf(got);
  const int64_t width = theirs.shape().back();
  double harm = 0;
  for (int64_t first = 0; first < theirs.size(); first += width) {
    const float* a = theirs.data<float>() + first;
    const float* b = ours.data<float>() + first;
    const auto scoreIn = [&](const float* row, int64_t i) {
      return row[i] * (boxes.hasObjectness ? row[4] : 1);
    };
    double weight = 0;
    for (int64_t i = width - boxes.classes; i < width; ++i) {
      const double score = scoreIn(a, i);
      const double change = score - scoreIn(b, i);
      weight += score * score;
      harm += change * change;
    }
    for (int64_t i = 0; i < 4; ++i) {
      const double shift = (a[i] - b[i]) / std::max(a[2 + i % 2], 1.0F);
      harm += weight * std::min(shift * shift, 1.0);
    }
  }
  return harm;
}

}  // namespace

Trials::Trials(const Model& model, const learn::Calibration& calibration)
    : model_(model), calibration_(calibration), batches_(calibration.indices(true)) {
  constexpr size_t kEnoughBatches = 64;
  if (batches_.empty()) batches_ = calibration.indices(false);
  batches_.resize(std::min(batches_.size(), kEnoughBatches));
  wanted_ = endsOf(model);
  if (std::ranges::equal(comparableEnds(model.graph), model.graph.outputs()))
    boxes_ = analysis::boxOutputOf(withInputsLike(model.clone(), calibration[0]).graph);
  if (boxes_ && boxes_->kind != analysis::BoxOutput::Candidates) boxes_.reset();
}

std::vector<Tensors> Trials::endsOf(const Model& model) const {
  const int threads = calibration_.workers().threads;
  Runner runner(partOf(model, comparableEnds(model.graph)), calibration_[0], threads);
  std::vector<Tensors> ends(batches_.size());
  parallelFor(ends.size(), threads,
              [&](size_t i, int) { ends[i] = runner.run(calibration_[batches_[i]]); });
  return ends;
}

double Trials::harmOf(const std::map<const Node*, analysis::Filters>& filters) const {
  Model copy = model_.clone();
  auto twin = copy.graph.nodes().begin();
  for (const GraphNode& layer : model_.graph.nodes()) {
    const GraphNode& own = *twin++;
    if (!filters.contains(&layer)) continue;
    const std::optional<Tensors> operands = filters.at(&layer).operandsFor(own);
    if (!operands) return INFINITY;
    analysis::replaceFilters(copy.graph, own, *operands);
  }
  const std::vector<Tensors> got = endsOf(copy);
  double harm = 0;
  for (size_t i = 0; boxes_ && i < got.size(); ++i)
    harm += harmToBoxes(*boxes_, wanted_[i][0], got[i][0]);
  for (size_t end = 0; !boxes_ && end < got[0].size(); ++end) {
    if (!isFloat(got[0][end].dtype())) continue;
    metrics::Variation variation;
    for (size_t i = 0; i < got.size(); ++i) {
      variation.add(wanted_[i][end].shape(), wanted_[i][end].values<double>(),
                    got[i][end].values<double>());
    }
    harm += variation.noiseRatio();
  }
  return harm;
}

}  // namespace ceras::pruning
