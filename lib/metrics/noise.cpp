#include "metrics/noise.hpp"

#include <algorithm>
#include <cmath>

namespace ceras::metrics {

Noise Noise::of(std::span<const double> got, std::span<const double> want) {
  Noise noise;
  for (size_t i = 0; i < got.size(); ++i) {
    const double a = got[i];
    const double b = want[i];
    if (std::isfinite(a) && std::isfinite(b)) {
      noise += {b * b, (a - b) * (a - b)};
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      noise.error = INFINITY;
    }
  }
  return noise;
}

double decibels(double ratio) {
  constexpr double kMost = 200;
  return std::isnan(ratio) ? -kMost : std::clamp(-10 * std::log10(ratio), -kMost, kMost);
}

}  // namespace ceras::metrics
