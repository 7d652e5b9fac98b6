#include "quant/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <Eigen/Core>

#include "ops/common.hpp"

namespace ceras::quant {
namespace {

/// A bin is the upper half of a float's bits, for sizes from 2^-32 to 2^32.
constexpr int kFirstKey = (127 - 32) << 7;
constexpr int kSide = 64 << 7;

size_t binOf(float x) {
  const int key = static_cast<int>(std::bit_cast<uint32_t>(std::abs(x)) >> 16U);
  const int distance = std::clamp(key - kFirstKey, 0, kSide);
  return x < 0 ? kSide - distance : kSide + distance;
}

float centreOf(size_t bin) {
  const int distance = std::abs(static_cast<int>(bin) - kSide);
  const auto size =
      std::bit_cast<float>(static_cast<uint32_t>(kFirstKey + distance) << 16U | 0x8000U);
  return distance == 0 ? 0 : bin < kSide ? -size : size;
}

/// Clipped numbers are neighbours, and all err to one side, so their errors add up faster than
/// those of rounding do.
constexpr double kClippingWeight = 3;

/// The squared error of a grid on numbers x, each of which becomes y.
class Loss {
 public:
  Loss(std::vector<float> x, std::vector<float> counts, const Curve* curve)
      : x_(std::move(x)), y_(x_), slopes_(x_.size(), 1), counts_(std::move(counts)) {
    if (!curve) return;
    y_ = curve->at(x_, true);
    std::vector<float> further = x_;
    const float step = std::max(-x_.front(), x_.back()) / 1024;
    for (float& point : further) point += step;
    further = curve->at(further, true);
    for (size_t i = 0; i < x_.size(); ++i) {
      slopes_[i] = (further[i] - y_[i]) / step;
      if (!std::isfinite(slopes_[i])) y_[i] = slopes_[i] = counts_[i] = 0;
    }
  }

  double operator()(const Grid& grid) const {
    const double low = grid.realOf(grid.lowest());
    const double high = grid.realOf(grid.highest());
    const double yLow = at(low);
    const double yHigh = at(high);
    const double rounding = double{grid.scale} * grid.scale / 12;
    double total = 0;
    for (size_t i = 0; i < x_.size(); ++i) {
      const double x = x_[i];
      const double clipped = x < low ? y_[i] - yLow : x > high ? y_[i] - yHigh : 0;
      total += counts_[i] * (kClippingWeight * clipped * clipped +
                             slopes_[i] * slopes_[i] * std::min(rounding, x * x));
    }
    return total;
  }

 private:
  double at(double x) const {
    const size_t above = std::lower_bound(x_.begin(), x_.end() - 1, x) - x_.begin();
    if (above == 0 || x >= x_[above]) return y_[above];
    return std::lerp(y_[above - 1], y_[above], (x - x_[above - 1]) / (x_[above] - x_[above - 1]));
  }

  std::vector<float> x_;
  std::vector<float> y_;
  std::vector<float> slopes_;
  std::vector<float> counts_;
};

}  // namespace

Tensor Histogram::digest(const Tensor& x, size_t batch, const std::vector<float>& weights) {
  constexpr int64_t kEnough = 16384;
  const Tensor floats = x.as(DType::Float32);
  const std::span all(floats.data<float>(), x.size());
  const int64_t stride = x.size() / kEnough | 1;
  std::vector<float> chosen{static_cast<float>(stride), 0, 0};
  const Eigen::Map<const Eigen::ArrayXf> numbers(all.data(), x.size());
  if (x.size() > 0 && std::isfinite(numbers.sum())) {
    chosen[1] = std::min(numbers.minCoeff(), 0.0F);
    chosen[2] = std::max(numbers.maxCoeff(), 0.0F);
  } else {
    for (const float number : all) {
      if (!std::isfinite(number)) continue;
      chosen[1] = std::min(chosen[1], number);
      chosen[2] = std::max(chosen[2], number);
    }
  }
  const size_t run = weights.size() > 1 ? ops::productOf(x.shape(), 2, x.rank()) : all.size();
  chosen.reserve(chosen.size() + 2 * (all.size() / stride + 1));
  for (size_t i = batch % stride; i < all.size();) {
    const float weight = weights.empty() ? 1 : weights[i / run % weights.size()];
    for (const size_t end = (i / run + 1) * run; i < end; i += stride) {
      if (std::isfinite(all[i])) chosen.insert(chosen.end(), {all[i], weight});
    }
  }
  return Tensor::of({std::ssize(chosen)}, chosen);
}

void Histogram::add(const Tensor& digested) {
  const std::span numbers(digested.data<float>(), digested.size());
  counts_.resize(2 * kSide + 1);
  low_ = std::min(low_, numbers[1]);
  high_ = std::max(high_, numbers[2]);
  double energy = 0;
  for (size_t i = 3; i < numbers.size(); i += 2) energy += double{numbers[i]} * numbers[i];
  if (energy > 0) logEnergy_ += (std::log(energy) - logEnergy_) / ++batches_;
  const auto weight =
      static_cast<float>(numbers[0] * std::min(1.0, 2 * std::exp(logEnergy_) / energy));
  for (size_t i = 3; i < numbers.size(); i += 2)
    counts_[binOf(numbers[i])] += weight * numbers[i + 1];
}

void Histogram::add(const Histogram& other) {
  counts_.resize(2 * kSide + 1);
  low_ = std::min(low_, other.low_);
  high_ = std::max(high_, other.high_);
  for (size_t bin = 0; bin < other.counts_.size(); ++bin) counts_[bin] += other.counts_[bin];
}

Grid Histogram::bestGrid(const Arithmetic& arithmetic, const GridOptions& options) const {
  // A wide grid loses far more by clipping an input that it has not seen than by a spare bit.
  const double room =
      options.bounded ? 1
                      : std::exp2(static_cast<double>(std::max<int64_t>(options.bits - 10, 0)) / 6);
  std::vector<float> x;
  std::vector<float> counts;
  for (size_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] == 0) continue;
    x.push_back(std::clamp(centreOf(bin), low_, high_));
    counts.push_back(counts_[bin]);
  }
  if (x.size() < 2 || room > 1 || (options.bounded && !arithmetic.hasPowersOfTwo()))
    return arithmetic.gridFor(low_ * room, high_ * room, options.bits);
  const Loss loss(std::move(x), std::move(counts), options.curve);
  // A power of two would have to double for it, and has some room by chance.
  const double top = high_ * (options.magnifiesTop && !arithmetic.hasPowersOfTwo() ? 1.25 : 1);
  std::pair<double, double> best{low_, high_};
  double least = INFINITY;
  const auto search = [&](const auto& endsAt) {
    constexpr double kFinest = 0.02;
    constexpr double kStep = 0.93;
    const auto start = best;
    for (int i = 0; std::pow(kStep, i) > kFinest; ++i) {
      auto ends = endsAt(start, std::pow(kStep, i));
      if (options.keepsTop) ends.second = top;
      const double error = loss(arithmetic.gridFor(ends.first, ends.second, options.bits));
      if (error < least && ends.first < ends.second) std::tie(best, least) = std::pair(ends, error);
    }
  };
  const double reach = std::max(-low_, high_);
  search([&](auto, double share) {
    return std::pair(std::max<double>(low_, -reach * share),
                     std::min<double>(high_, reach * share));
  });
  search([&](auto ends, double share) { return std::pair(low_ * share, ends.second); });
  search([&](auto ends, double share) { return std::pair(ends.first, high_ * share); });
  return arithmetic.gridFor(best.first, best.second, options.bits);
}

}  // namespace ceras::quant
