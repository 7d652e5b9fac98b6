#include "quant/rounding.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/rounding.hpp"
#include "ops/common.hpp"
#include "support/parallel.hpp"

namespace ceras::quant {
namespace {

using Scales = std::vector<double>;
using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A layer with up to this many bits of weights in a row tries each scale with error feedback. For
/// a longer row that takes too long, and its errors average out, so plain rounding judges a scale.
constexpr int64_t kNarrowRowBits = 4800;
/// Rows and columns go in blocks of this many, so that the feedback is a matrix product in cache.
constexpr int64_t kAtOnce = 64;

struct Attempt {
  Rows integers;
  /// For each row: what its bias should gain, and the error that is left.
  Eigen::VectorXd shifts;
  Eigen::VectorXd errors;
};

class Rounder {
 public:
  Rounder(const Fit& fit, const RoundingTask& task, const Workers& workers)
      : fit_(fit),
        task_(task),
        workers_(workers),
        weights_(Eigen::Map<const Rows>(fit.filters.rows.data(), fit.filters.outputs,
                                        fit.filters.width())),
        rowsOfAGroup_(fit.filters.outputs / fit.filters.groups),
        top_(std::exp2(static_cast<float>(task.bits - 1)) - 1),
        bottom_(task.arithmetic.isTflite() ? -top_ : -top_ - 1),
        unit_(double{task.output.grid.scale} / task.input.scale),
        importance_(Rows::Ones(fit.filters.groups, fit.filters.width())) {
    for (const Fit::Part& part : fit.parts) {
      const Eigen::VectorXf variances = part.factor.rowwise().squaredNorm();
      for (int64_t j = 0; j < variances.size(); ++j)
        importance_(part.group, part.columns[j]) = variances[j];
    }
    limitSilentWeights();
    for (int64_t row = 0; row < weights_.rows(); ++row) bias_.push_back(usefulBias(row));
  }

  IntegerWeights run() {
    Scales scales = task_.scales.empty() ? bestScales() : task_.scales;
    IntegerWeights result;
    for (bool feedback = false;;) {
      const Attempt attempt = round(scales, feedback, feedback ? 1 - searchShare() : 0);
      const Ints bias = biasOf(attempt, scales);
      const Tensor rows =
          Tensor::copyOf(DType::Float32, {weights_.size()},
                         std::as_bytes(std::span(attempt.integers.data(), weights_.size())))
              .as(Grid{.bits = task_.bits}.dtype());
      if (coarsen(scales, ops::worstCaseBits(rows, bias, task_.input))) {
        result.constrained = true;
      } else if (std::exchange(feedback, true)) {
        if (result.constrained && attempt.integers.isZero() && !weights_.isZero())
          fail("with 'accumulator_bits' of {}, all of its weights would be 0", accumulatorBits());
        result.operands = operandsOf(rows, bias, scales);
        result.noises.assign(attempt.errors.begin(), attempt.errors.end());
        return result;
      }
    }
  }

 private:
  int64_t accumulatorBits() const { return task_.arithmetic.accumulatorBits; }
  bool isNarrow() const { return weights_.cols() * task_.bits <= kNarrowRowBits; }
  /// About how much of the work goes into finding the scales. Only the progress line uses it.
  double searchShare() const { return isNarrow() ? 0.8 : 0.1; }
  bool byChannel() const { return task_.arithmetic.scalesByChannel; }

  /// BatchNormalization gives a dead channel huge weights, which must not decide a scale.
  void limitSilentWeights() {
    Rows heard = weights_.cwiseAbs();
    for (const Fit::Part& part : fit_.parts) {
      for (const int64_t column : part.silent)
        heard.col(column).segment(part.group * rowsOfAGroup_, rowsOfAGroup_).setZero();
    }
    Eigen::VectorXf limits = heard.rowwise().maxCoeff();
    if (!byChannel()) limits.setConstant(limits.maxCoeff());
    for (int64_t row = 0; row < weights_.rows(); ++row) {
      if (limits[row] > 0)
        weights_.row(row) = weights_.row(row).cwiseMin(limits[row]).cwiseMax(-limits[row]);
    }
  }

  /// One that saturates the result whatever the input need not be any larger.
  double usefulBias(int64_t row) const {
    const Grid& in = task_.input;
    const Grid& out = task_.output.grid;
    const double reach = 2 * weights_.row(row).cast<double>().cwiseAbs().sum() *
                             std::max(-in.realOf(in.lowest()), in.realOf(in.highest())) +
                         2 * out.scale;
    const bool floors = task_.arithmetic.rounding == kernels::Rounding::Floor;
    return std::clamp(fit_.filters.bias[row] + (floors ? out.scale / 2 : 0),
                      out.realOf(task_.output.min) - reach, out.realOf(task_.output.max) + reach);
  }

  /// The nearest that a multiplier can express, but not a much smaller one.
  double expressible(double scale) const {
    constexpr double kSlack = 1e-6;  // A power of two that log2 misses slightly is not doubled.
    const double ratio = task_.arithmetic.hasPowersOfTwo()
                             ? std::exp2(std::ceil(std::log2(scale / unit_) - kSlack))
                             : scale / unit_;
    return task_.arithmetic.multiplierFor(std::max(ratio, std::exp2(-kernels::kMostShift))).real() *
           unit_;
  }

  /// Below this, the bias would not fit, or no input could change the result.
  double finestScale(int64_t row) const {
    // The bias gets half of the accumulator's positive range, and no more than a double holds.
    constexpr int64_t kDigits = std::numeric_limits<double>::digits;
    const double room = std::exp2(std::min(accumulatorBits(), kDigits) - 2);
    return std::max(std::abs(bias_[row]) / task_.input.scale / room,
                    std::ldexp(unit_ / static_cast<double>(weights_.cols()),
                               -static_cast<int>(task_.bits + task_.input.bits + 2)));
  }

  Scales scalesAt(double share) const {
    Scales scales;
    for (int64_t row = 0; row < weights_.rows(); ++row) {
      const double full =
          std::max(weights_.row(row).maxCoeff() / top_, weights_.row(row).minCoeff() / bottom_);
      scales.push_back(std::max(full * share, finestScale(row)));
    }
    if (!byChannel()) scales.assign(scales.size(), *std::max_element(scales.begin(), scales.end()));
    for (double& scale : scales) scale = expressible(scale);
    return scales;
  }

  /// Clipping the largest weights a little makes all others finer.
  Scales bestScales() const {
    // The search ends at a share of the largest weight. The coarser the weights, or the more rows
    // share a scale, the more clipping pays. These are settings, and follow from no formula.
    constexpr double kTwoBitShare = 0.15;
    constexpr double kCoarseShare = 0.4;
    constexpr double kFineShare = 0.9;
    // Few weights lie near some grid by luck. That is worth many steps, which cost little there,
    // and a start beyond the largest weight.
    constexpr int64_t kFewWeights = 64;
    constexpr int kStepsForFew = 48;
    constexpr double kStartForFew = 1.2;
    // Otherwise a step is 3% for fine weights, 7% or more for coarse ones, or else a power of two.
    constexpr int kFewSteps = 4;
    constexpr int kCoarseSteps = 12;
    const bool fine = task_.bits > 6 && byChannel();
    const bool halves = task_.arithmetic.hasPowersOfTwo();
    const bool few = !halves && weights_.cols() <= kFewWeights;
    const double last = task_.bits <= 2 ? kTwoBitShare : fine ? kFineShare : kCoarseShare;
    const int steps = few ? kStepsForFew : halves || fine ? kFewSteps : kCoarseSteps;
    const double step = halves ? 0.5 : std::pow(last, 1.0 / steps);
    const double first = few && !fine ? kStartForFew : 1;
    Scales best(weights_.rows());
    Eigen::VectorXd least = Eigen::VectorXd::Constant(weights_.rows(), INFINITY);
    for (int i = 0; i < steps; ++i) {
      const Scales scales = scalesAt(first * std::pow(step, i));
      Eigen::VectorXd errors = round(scales, isNarrow(), searchShare() / steps).errors;
      if (!byChannel()) errors.setConstant(errors.sum());
      for (int64_t row = 0; row < errors.size(); ++row) {
        if (i > 0 && !(errors[row] < least[row])) continue;
        least[row] = errors[row];
        best[row] = scales[row];
      }
    }
    return best;
  }

  template <class Numbers>
  auto nearest(const Numbers& steps) const {
    return steps.rint().max(bottom_).min(top_);
  }

  /// `share` is its share of all the work.
  Attempt round(const Scales& scales, bool feedback, double share) const {
    const int64_t rows = weights_.rows();
    Attempt attempt{Rows(rows, weights_.cols()), Eigen::VectorXd::Zero(rows),
                    Eigen::VectorXd::Zero(rows)};
    const int64_t blocks = ceilDiv(rowsOfAGroup_, kAtOnce);
    const size_t partsOfAGroup = fit_.parts.size() / fit_.filters.groups;
    workers_.part(share).forEach(fit_.filters.groups * blocks, [&](int64_t index, int) {
      const int64_t group = index / blocks;
      const int64_t first = group * rowsOfAGroup_ + index % blocks * kAtOnce;
      const int64_t count = std::min(kAtOnce, (group + 1) * rowsOfAGroup_ - first);
      if (feedback && partsOfAGroup > 0) {
        for (const Fit::Part& part :
             std::span(fit_.parts).subspan(group * partsOfAGroup, partsOfAGroup))
          roundInTurn(part, first, count, scales, attempt);
        return;
      }
      for (int64_t row = first; row < first + count; ++row) {
        const Eigen::ArrayXf steps = weights_.row(row).array() / static_cast<float>(scales[row]);
        attempt.integers.row(row) = nearest(steps).matrix();
        attempt.errors[row] =
            ((steps - nearest(steps)).square() * importance_.row(group).transpose().array()).sum() *
            scales[row] * scales[row];
      }
    });
    return attempt;
  }

  /// The error of a row is |L' e|^2 for the Cholesky factor L. From the last column to the first,
  /// each integer leaves the least of one term, given those that are fixed.
  void roundInTurn(const Fit::Part& part, int64_t first, int64_t count, const Scales& scales,
                   Attempt& attempt) const {
    const Eigen::MatrixXf& factor = part.factor;
    const int64_t size = factor.rows();
    const Eigen::ArrayXd scale = Eigen::Map<const Eigen::ArrayXd>(&scales[first], count);
    Eigen::MatrixXf errors(count, size);
    Eigen::MatrixXf owed;
    for (int64_t end = size; end > 0; end -= kAtOnce) {
      const int64_t begin = std::max<int64_t>(end - kAtOnce, 0);
      owed.noalias() =
          errors.rightCols(size - end) * factor.block(end, begin, size - end, end - begin);
      for (int64_t j = end - 1; j >= begin; --j) {
        const Eigen::ArrayXf steps =
            weights_.col(part.columns[j]).segment(first, count).array() / scale.cast<float>();
        const Eigen::ArrayXf wanted = steps + owed.col(j - begin).array() / factor(j, j);
        const Eigen::ArrayXf integers = nearest(wanted);
        attempt.integers.col(part.columns[j]).segment(first, count) = integers.matrix();
        errors.col(j) = (steps - integers).matrix();
        owed.leftCols(j - begin).noalias() +=
            errors.col(j) * factor.row(j).segment(begin, j - begin);
        attempt.errors.segment(first, count).array() +=
            ((wanted - integers).cast<double>() * scale * factor(j, j)).square();
        attempt.shifts.segment(first, count).array() +=
            errors.col(j).cast<double>().array() * scale * part.means[j];
      }
    }
  }

  Ints biasOf(const Attempt& attempt, const Scales& scales) const {
    Ints bias;
    for (int64_t row = 0; row < weights_.rows(); ++row) {
      const double steps = (bias_[row] + attempt.shifts[row]) / task_.input.scale / scales[row];
      bias.push_back(std::llround(std::clamp(steps, -0x1p62, 0x1p62)));
    }
    return bias;
  }

  /// Returns whether any accumulator was too wide.
  bool coarsen(Scales& scales, Ints bits) const {
    // Less than a bit at a time, and little for the last one, so as not to give up more than
    // needed.
    constexpr double kLongStep = 1.5;
    constexpr double kShortStep = 1.06;
    const int64_t widest = *std::max_element(bits.begin(), bits.end());
    for (size_t row = 0; row < scales.size(); ++row) {
      const int64_t excess = (byChannel() ? bits[row] : widest) - accumulatorBits();
      if (excess <= 0) continue;
      const double coarser = expressible(scales[row] * (excess > 1 ? kLongStep : kShortStep));
      if (!(coarser > scales[row])) fail("no scale lets its sums fit 'accumulator_bits'");
      scales[row] = coarser;
    }
    return widest > accumulatorBits();
  }

  Tensors operandsOf(const Tensor& rows, const Ints& bias, const Scales& scales) const {
    Ints multipliers;
    Ints shifts;
    for (const double scale : std::span(scales).first(byChannel() ? scales.size() : 1)) {
      const Multiplier multiplier = task_.arithmetic.multiplierFor(scale / unit_);
      multipliers.push_back(multiplier.value);
      shifts.push_back(multiplier.shift);
    }
    return {fit_.filters.weightOf(rows),
            Tensor::ofInts(bias).as(accumulatorBits() > 32 ? DType::Int64 : DType::Int32),
            Tensor::ofInts(multipliers).as(DType::Int32), Tensor::ofInts(shifts).as(DType::Int8)};
  }

  const Fit& fit_;
  const RoundingTask& task_;
  const Workers& workers_;
  Rows weights_;
  int64_t rowsOfAGroup_;
  float top_;
  float bottom_;
  /// The scale of weights whose multiplier is 1.
  double unit_;
  /// For each group, the variance of each column's input.
  Rows importance_;
  std::vector<double> bias_;
};

}  // namespace

IntegerWeights roundWeights(const Fit& fit, const RoundingTask& task, const Workers& workers) {
  const auto isFinite = [](double x) { return std::isfinite(x); };
  if (!std::all_of(fit.filters.rows.begin(), fit.filters.rows.end(), isFinite) ||
      !std::all_of(fit.filters.bias.begin(), fit.filters.bias.end(), isFinite))
    fail("its weights hold NaN or an infinity");
  return Rounder(fit, task, workers).run();
}

}  // namespace ceras::quant
