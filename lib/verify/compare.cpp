#include "verify/compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "ir/dtype.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
/// A channel's variation counts as at least this share of the median channel's, because a dead
/// channel still picks up rounding from the others.
constexpr double kQuietChannel = 1e-2;

/// Sums of squares.
struct Energy {
  double error = 0;
  double variation = 0;
  double magnitude = 0;
  /// Of the right result's own rounding.
  double noise = 0;

  void add(const Energy& other) {
    error += other.error;
    variation += other.variation;
    magnitude += other.magnitude;
    noise += other.noise;
  }
  /// `floor` is added to the variation.
  double ratio(double floor) const {
    const double scale = std::sqrt(variation) + floor;
    return error == 0 ? 0 : std::sqrt(error) / (scale > 0 ? scale : std::sqrt(magnitude));
  }
  /// What varies far less than it is rounded, or not at all, is a constant.
  bool within(double share, double floor, double rounding, bool knowsNoise) const {
    constexpr double kStill = 1e-3;
    constexpr double kNoises = 16;
    const double scale = std::sqrt(variation) + floor;
    if (knowsNoise && scale <= kStill * std::sqrt(noise))
      return std::sqrt(error) <= share * std::sqrt(magnitude) + kNoises * std::sqrt(noise);
    return std::sqrt(error) <= share * scale + rounding * std::sqrt(magnitude);
  }
};

/// Energies by position along one axis.
struct Channels {
  int64_t axis;
  std::vector<Energy> energies;

  double floor() const {
    std::vector<double> live;
    for (const Energy& energy : energies) {
      if (energy.variation > 0) live.push_back(energy.variation);
    }
    if (live.empty()) return 0;
    const auto median = live.begin() + (std::ssize(live) - 1) / 2;
    std::nth_element(live.begin(), median, live.end());
    return kQuietChannel * std::sqrt(*median);
  }
};

/// Axis 1, and for rank 3 the last too: detectors put their scores on either.
std::vector<Channels> channelsOf(const Tensor& tensor) {
  if (tensor.rank() == 3) return {{1}, {2}};
  return tensor.rank() >= 2 ? std::vector<Channels>{{1}} : std::vector<Channels>();
}

double countDiffering(const Tensor& a, const Tensor& b) {
  if (a == b) return 0;
  if (bitsOf(a.dtype()) < 8) return static_cast<double>(a.size());
  const size_t width = bitsOf(a.dtype()) / 8;
  double count = 0;
  for (size_t at = 0; at < a.bytes().size(); at += width)
    count += std::memcmp(&a.bytes()[at], &b.bytes()[at], width) != 0 ? 1 : 0;
  return count;
}

class Comparison {
 public:
  explicit Comparison(const Tensor& first) : channels_(channelsOf(first)) {}

  void add(const Tensor& got, const Tensor& want, const Tensor& other, const Tensor& rounded) {
    if (got.dtype() != want.dtype() || got.shape() != want.shape()) {
      result_.mismatch = fmt::format("it is {} instead of {}", got.type().str(), want.type().str());
      return;
    }
    if (!isFloat(want.dtype()) || want.size() == 0) {
      wrong_ += countDiffering(got, want);
      if (other.shape() == want.shape()) moved_ += countDiffering(other, want);
      compared_ = true;
      return;
    }
    const Tensor a = got.as(DType::Float64);
    const Tensor b = want.as(DType::Float64);
    const Tensor c = other.shape() == want.shape() ? other.as(DType::Float64) : b;
    knowsNoise_ = rounded && rounded.shape() == want.shape();
    const Tensor d = knowsNoise_ ? rounded.as(DType::Float64) : b;
    std::erase_if(channels_, [&](const Channels& ch) { return ch.axis >= want.rank(); });
    Ints runs;
    for (Channels& ch : channels_) {
      ch.energies.resize(std::max<size_t>(ch.energies.size(), want.shape()[ch.axis]));
      runs.push_back(product(std::span(want.shape()).subspan(ch.axis + 1)));
    }
    const int64_t run = runs.empty() ? want.size() : runs.back();
    for (int64_t first = 0; first < want.size(); first += run) {
      Energy energy;
      for (int64_t i = first; i < first + run; ++i)
        energy.add(element(a.data<double>()[i], b.data<double>()[i], c.data<double>()[i],
                           d.data<double>()[i]));
      total_.add(energy);
      for (size_t k = 0; k < channels_.size(); ++k)
        channels_[k].energies[first / runs[k] % want.shape()[channels_[k].axis]].add(energy);
    }
  }

  Discrepancy judge(const Tolerance& tolerance) {
    result_.vacuous = !compared_;
    result_.overall = wrong_ > 0 ? wrong_ / std::max(moved_, 1.0) : total_.ratio(0);
    result_.withinTolerance = wrong_ <= tolerance.overall * moved_;
    result_.withinTolerance &= total_.within(tolerance.overall, 0, tolerance.rounding, knowsNoise_);
    for (const Channels& ch : channels_) {
      const double floor = ch.floor();
      for (int64_t i = 0; i < std::ssize(ch.energies); ++i) {
        const Energy& energy = ch.energies[i];
        result_.withinTolerance &=
            energy.within(tolerance.channel, floor, tolerance.rounding, knowsNoise_);
        if (energy.ratio(floor) <= result_.channel) continue;
        result_.channel = energy.ratio(floor);
        result_.channelAxis = ch.axis;
        result_.channelIndex = i;
      }
    }
    if (!result_.mismatch.empty()) {
      result_.overall = kInfinite;
      result_.withinTolerance = result_.vacuous = false;
    }
    return result_;
  }

 private:
  Energy element(double got, double want, double other, double rounded) {
    if (!std::isfinite(got) || !std::isfinite(want)) {
      if (got != want && !(std::isnan(got) && std::isnan(want)) && result_.mismatch.empty())
        result_.mismatch = fmt::format("an element is {:.6g} instead of {:.6g}", got, want);
      return {};
    }
    compared_ = true;
    result_.largest = std::max(result_.largest, std::abs(got - want));
    const double moved = std::isfinite(other) ? other - want : 0;
    const double noise = std::isfinite(rounded) ? rounded - want : 0;
    return {(got - want) * (got - want), moved * moved, want * want, noise * noise};
  }

  std::vector<Channels> channels_;
  Energy total_;
  double wrong_ = 0;  // These two count elements that are not floats.
  double moved_ = 0;
  Discrepancy result_;
  bool compared_ = false;
  bool knowsNoise_ = false;
};

}  // namespace

Tolerance Tolerance::forRewrite(DType dtype) {
  const double epsilon = epsilonOf(isFloat(dtype) ? dtype : DType::Float64);
  const double overall = dtype == DType::Float32 ? 1e-4 : std::max(8 * epsilon, 1e-9);
  return {overall, std::min(10 * overall, 0.25), (bitsOf(dtype) == 16 ? 2 : 8) * epsilon};
}

Tolerance Tolerance::forModel(DType dtype) {
  const Tolerance one = forRewrite(dtype);
  return {std::min(10 * one.overall, 0.25), std::min(200 * one.overall, 0.5), one.rounding};
}

std::string Discrepancy::describe() const {
  if (!mismatch.empty()) return mismatch;
  std::string text = fmt::format("error {:.1e} of its variation", overall);
  if (channelAxis >= 0) {
    text += fmt::format(", {:.1e} in channel {}", channel, channelIndex);
    if (channelAxis != 1) text += fmt::format(" of axis {}", channelAxis);
  }
  return text;
}

Discrepancy compareResults(std::span<const Tensor> got, std::span<const Tensor> want,
                           const Tolerance& tolerance, std::span<const Tensor> rounded) {
  Comparison comparison(want[0]);
  for (size_t i = 0; i < want.size(); ++i)
    comparison.add(got[i], want[i], want[(i + 1) % want.size()],
                   rounded.size() == want.size() ? rounded[i] : Tensor());
  return comparison.judge(tolerance);
}

DType coarser(DType a, DType b) {
  if (!isFloat(a) || !isFloat(b)) return isFloat(a) ? a : b;
  return epsilonOf(a) >= epsilonOf(b) ? a : b;
}

}  // namespace ceras
