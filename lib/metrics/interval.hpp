// How much a figure would differ on other samples of the same kind.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace ceras::metrics {

/// How often each sample counts. If it is empty, each counts once.
using Draws = std::vector<uint32_t>;

inline double timesDrawn(const Draws& draws, size_t sample) {
  return draws.empty() ? 1 : draws[sample];
}

/// The middle 95% of a figure over seeded draws of the samples, with replacement. A figure that
/// compares two models sees the same draws for both. Nothing if it never has a value.
std::optional<std::array<double, 2>> intervalOf(
    size_t samples, const std::function<std::optional<double>(const Draws&)>& figure);

}  // namespace ceras::metrics
