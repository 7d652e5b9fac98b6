#include "learn/align.hpp"

#include <algorithm>
#include <array>

#include <Eigen/Core>

#include "analysis/filters.hpp"
#include "analysis/scales.hpp"
#include "eval/evaluator.hpp"
#include "ops/common.hpp"

namespace ceras::learn {
namespace {

using analysis::ChannelGroups;
using analysis::Curve;
using analysis::curvesOf;
using analysis::Filters;
using Table = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// The grid that is searched. Activations bend within a few units of 0, so it stays near the
/// identity, and is finest there. The first of each changes nothing, and wins a tie.
constexpr std::array<float, 7> kGains{1, 1.1F, 1.2F, 1.3F, 1.45F, 0.85F, 0.7F};
constexpr std::array<float, 11> kShifts{0,     -0.1F, 0.1F, -0.2F,  0.2F, -0.35F,
                                        0.35F, -0.5F, 0.5F, -0.75F, 0.75F};
/// Plenty to choose two numbers from, and few enough to try the whole grid on.
constexpr int64_t kPointsOfAChannel = 384;
/// The refit's biases take an error's mean out, except at the padded borders.
constexpr float kWeightOfTheMean = 0.1F;
/// An error of 80 dB below the signal is rounding, and means that the function was not replaced.
constexpr float kRoundingNoise = 1e-8F;

/// The points of `x` that batch `index` adds, as [channel, point].
Tensor pointsOf(const Tensor& x, size_t index, int64_t count) {
  const Tensor floats = x.as(DType::Float32);
  const int64_t channels = x.shape()[1];
  const int64_t plane = ops::productOf(x.shape(), 2, x.rank());
  std::vector<float> points;
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t i = 0; i < count; ++i) {
      const auto at = static_cast<int64_t>(goldenSequence(index * count + i) *
                                           static_cast<double>(x.shape()[0] * plane));
      points.push_back(
          x.size() == 0 ? 0
                        : floats.data<float>()[(at / plane * channels + c) * plane + at % plane]);
    }
  }
  return Tensor::of({channels, count}, points);
}

/// The reference's input and output of each curve, as [channel, point].
std::vector<Table> referencePoints(const std::vector<Curve>& curves, const Model& reference,
                                   const Calibration& calibration) {
  constexpr size_t kMostBatches = 128;  // More would give under three points each.
  std::vector<size_t> batches = calibration.indices(false);
  batches.resize(std::min(batches.size(), kMostBatches));
  const int64_t count = ceilDiv(kPointsOfAChannel, std::ssize(batches));
  Values values;
  std::vector<Table> tables;
  for (const Curve& curve : curves) {
    for (const Value* value : {curve.input, curve.output}) {
      values.push_back(Lineage::counterpartOf(value));
      tables.emplace_back(value->type().dim(1).value(), count * std::ssize(batches));
    }
  }
  int64_t filled = 0;
  calibration.observe(
      reference, values, batches, "comparing activations",
      [&](size_t index, size_t, const Tensor& x) { return pointsOf(x, index, count); },
      [&](const Tensors& points) {
        for (size_t i = 0; i < points.size(); ++i)
          tables[i].middleCols(filled, count) =
              Eigen::Map<const Table>(points[i].data<float>(), tables[i].rows(), count);
        filled += count;
      });
  return tables;
}

/// For each channel and gain: the best shift, and the error that it leaves.
struct Choices {
  Table shifts;
  Table errors;
};

/// Nothing if the curve is what it always was.
std::optional<Choices> choicesOf(const Curve& curve, const Table& x, const Table& want,
                                 bool shifts) {
  Choices choices{Table::Zero(x.rows(), kGains.size()),
                  Table::Constant(x.rows(), kGains.size(), INFINITY)};
  std::vector<float> moved(x.size());
  const Table centred = want.colwise() - want.rowwise().mean();
  Eigen::ArrayXf likeness;
  for (int64_t k = 0; k < std::ssize(kGains); ++k) {
    for (const float shift : std::span(kShifts).first(shifts ? kShifts.size() : 1)) {
      Eigen::Map<Table>(moved.data(), x.rows(), x.cols()) = kGains[k] * x + shift;
      const std::vector<float> y = curve.at(moved);
      const Table error = Eigen::Map<const Table>(y.data(), x.rows(), x.cols()) / kGains[k] - want;
      if (k == 0 && shift == 0 && !(error.square().sum() > kRoundingNoise * want.square().sum()))
        return std::nullopt;
      // A refit undoes any factor and offset, so what it could explain before must not shrink.
      const Table got = (error.colwise() - error.rowwise().mean()) + centred;
      const Eigen::ArrayXf explained =
          (got * centred).rowwise().sum().square() / got.square().rowwise().sum().max(1e-30F);
      if (likeness.size() == 0) likeness = explained;
      const Eigen::ArrayXf loss =
          (explained < likeness)
              .select(INFINITY, error.square().rowwise().mean() -
                                    (1 - kWeightOfTheMean) * error.rowwise().mean().square());
      choices.shifts.col(k) = (loss < choices.errors.col(k)).select(shift, choices.shifts.col(k));
      choices.errors.col(k) = (loss < choices.errors.col(k)).select(loss, choices.errors.col(k));
    }
  }
  return choices;
}

}  // namespace

void alignActivations(Model& model, Lineage& lineage, const Calibration& calibration,
                      const std::string& pass) {
  std::vector<Curve> candidates = curvesOf(model);
  const auto outOfReach = valuesOutOfReach(model.graph);
  std::erase_if(candidates, [&](const Curve& curve) {
    const Node* layer = curve.input->producer();
    return !layer || outOfReach.contains(curve.output) || !Filters::canDescribe(*layer) ||
           !curve.isClosed() || curve.input->type().rank() != layer->input(1)->type().rank() ||
           GraphValue::of(curve.input)->annotated;
  });
  if (candidates.empty()) return;
  const std::vector<Table> points = referencePoints(candidates, lineage.reference(), calibration);
  std::vector<std::optional<Choices>> found(candidates.size());
  parallelFor(candidates.size(), calibration.workers().threads, [&](size_t i, int) {
    found[i] = choicesOf(candidates[i], points[2 * i], points[2 * i + 1],
                         analysis::LinearLayer::of(candidates[i].input->producer())->takesBias);
  });
  std::vector<Curve> curves;
  std::vector<Choices> choices;
  Values seeds;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (!found[i]) continue;
    curves.push_back(candidates[i]);
    choices.push_back(std::move(*found[i]));
    seeds.push_back(candidates[i].input);
  }

  const ChannelGroups classes(seeds, curves);
  Table errors = Table::Zero(static_cast<int64_t>(classes.size()), kGains.size());
  for (size_t i = 0; i < curves.size(); ++i) {
    const std::span<const size_t> own = classes.of(curves[i].input);
    for (int64_t c = 0; c < std::ssize(own); ++c)
      errors.row(static_cast<int64_t>(own[c])) += choices[i].errors.row(c);
  }
  constexpr float kClearlyLess = 0.99F;  // A smaller gain may be luck of the points.
  std::vector<int64_t> best(classes.size());
  std::vector<double> gains(classes.size());
  for (int64_t index = 0; index < errors.rows(); ++index) {
    const float least = errors.row(index).minCoeff(&best[index]);
    if (classes.isPinned(index) || !(least < kClearlyLess * errors(index, 0))) best[index] = 0;
    gains[index] = kGains.at(best[index]);
  }
  if (!classes.multiply(model.graph, gains, pass, &lineage)) return;
  for (size_t i = 0; i < curves.size(); ++i) {
    const Node& layer = *curves[i].input->producer();
    Filters filters = Filters::of(layer);
    std::vector<double> shifts;
    for (const size_t index : classes.of(curves[i].input)) {
      shifts.push_back(choices[i].shifts(std::ssize(shifts), best[index]));
      filters.bias[shifts.size() - 1] += shifts.back();
    }
    const auto operands = shifts.empty() ? std::nullopt : filters.operandsFor(layer);
    if (!operands) continue;
    analysis::replaceFilters(model.graph, layer, *operands);
    model.graph.edit(layer).markRewrittenBy(pass);
    lineage.restate(*curves[i].input, {}, shifts);
  }
}

}  // namespace ceras::learn
