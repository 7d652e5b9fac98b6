#include "metrics/variation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ceras::metrics {
namespace {

/// How many numbers in a row belong to one index of `axis`.
size_t runOf(const Variation::Shape& shape, int64_t axis) {
  return std::accumulate(shape.begin() + axis + 1, shape.end(), size_t{1}, std::multiplies());
}

double meanOf(const std::vector<double>& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 0.0) / static_cast<double>(numbers.size());
}

}  // namespace

void Variation::begin(const Shape& shape) {
  sample_ = shape;
  if (shape.size() > 1) sample_[0] = 1;
  sums_.resize(runOf(sample_, -1));
  axes_.push_back({-1, std::vector<Channel>(1)});
  for (int64_t axis = 1; axis < std::ssize(shape) && (axis == 1 || shape.size() == 3); ++axis)
    axes_.push_back({axis, std::vector<Channel>(shape[axis])});
}

void Variation::add(const Shape& shape, std::span<const double> want) { add(shape, want, want); }

void Variation::add(const Shape& shape, std::span<const double> want, std::span<const double> got) {
  broken_ = broken_ || got.size() != want.size();
  if (broken_ || want.empty()) return;
  if (axes_.empty()) begin(shape);
  std::erase_if(axes_, [&](const Along& along) {
    return along.axis >= 0 &&
           (shape.size() != sample_.size() || shape[along.axis] != sample_[along.axis]);
  });
  const ptrdiff_t batch = shape.size() > 1 ? 1 : 0;
  if (shape.size() != sample_.size() ||
      !std::equal(shape.begin() + batch, shape.end(), sample_.begin() + batch))
    sums_.clear();
  for (size_t first = 0; first < want.size() && !sums_.empty(); first += sums_.size()) {
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += want[first + i];
    ++samples_;
  }
  for (Along& along : axes_) {
    const size_t run = runOf(shape, along.axis);
    for (size_t first = 0; first < want.size(); first += run) {
      Channel& channel = along.channels[first / run % along.channels.size()];
      for (size_t i = first; i < first + run; ++i) {
        const double y = want[i];
        if (!std::isfinite(y) || !std::isfinite(got[i])) {
          broken_ = broken_ || (y != got[i] && !(std::isnan(y) && std::isnan(got[i])));
          continue;
        }
        if (channel.count++ == 0) channel.origin = y;
        channel.sum += y - channel.origin;
        channel.squares += (y - channel.origin) * (y - channel.origin);
        channel.error += (got[i] - y) * (got[i] - y);
        channel.isProbability = channel.isProbability && y >= 0 && y <= 1;
      }
    }
  }
}

std::vector<double> Variation::variancesAlong(const Along& along) const {
  const size_t size = along.channels.size();
  const auto centreOf = [](const Channel& c) { return c.sum / std::max(c.count, 1.0); };
  // What is the same for every input, such as the grid of a detector's boxes, is no variation.
  std::vector<double> fixed(size);
  const size_t run = runOf(sample_, along.axis);
  for (size_t i = 0; i < sums_.size() && samples_ > 1; ++i) {
    const Channel& channel = along.channels[i / run % size];
    const double offset = sums_[i] / samples_ - channel.origin - centreOf(channel);
    if (std::isfinite(offset)) fixed[i / run % size] += offset * offset * samples_;
  }
  std::vector<double> variances;
  std::vector<double> probabilities;
  for (const Channel& c : along.channels) {
    const double varying = c.squares - c.sum * centreOf(c) - fixed[variances.size()];
    constexpr double kCancelled = 1e-12;
    variances.push_back(varying > kCancelled * c.squares ? varying / c.count : 0);
    if (c.isProbability) probabilities.push_back(variances.back());
  }
  // A class that no sample happened to have is as wide as the others.
  const double shared = probabilities.empty() ? 0 : meanOf(probabilities);
  for (size_t c = 0; c < size; ++c) {
    if (along.channels[c].isProbability) variances[c] = shared;
  }
  std::vector<double> sorted = variances;
  std::erase(sorted, 0.0);
  std::ranges::sort(sorted);
  // A channel that never varied counts as a middling one. If none did, their size has to serve.
  const Channel& all = axes_[0].channels[0];
  const double middle = !sorted.empty()
                            ? sorted[sorted.size() / 2]
                            : (all.squares + 2 * all.origin * all.sum) / std::max(all.count, 1.0) +
                                  all.origin * all.origin;
  // Among a few numbers, a small variance is mostly luck.
  constexpr double kFew = 8;
  const double leastShare = along.channels[0].count < kFew ? 0.25 : 1e-8;
  constexpr double kLeast = 1e-60;
  for (double& variance : variances)
    variance = std::max({variance > 0 ? variance : middle, leastShare * middle, kLeast});
  return variances;
}

double Variation::noiseRatio() const {
  if (broken_ || axes_.empty()) return broken_ ? INFINITY : 0;
  auto [axis, ratios] = spread();
  const std::vector<Channel>& channels = std::ranges::find(axes_, axis, &Along::axis)->channels;
  for (size_t c = 0; c < ratios.size(); ++c)
    ratios[c] = channels[c].error / std::max(channels[c].count, 1.0) / ratios[c];
  return meanOf(ratios);
}

Variation::Spread Variation::spread() const {
  Spread best{-1, {1}};
  double most = 0;
  for (const Along& along : std::span(axes_).subspan(axes_.size() > 1 ? 1 : 0)) {
    const std::vector<double> variances = variancesAlong(along);
    std::vector<double> inverses = variances;
    for (double& inverse : inverses) inverse = 1 / inverse;
    if (meanOf(inverses) <= most) continue;
    most = meanOf(inverses);
    best = {along.axis, variances};
  }
  return best;
}

}  // namespace ceras::metrics
