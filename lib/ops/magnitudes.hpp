// Constants are folded in float64, while a runtime's float32 may overflow or underflow on them.
#pragma once

#include <algorithm>
#include <cmath>

#include "ceras/tensor.hpp"

namespace ceras::ops {

/// The squares of these, and sums of them, are normal numbers in float32.
inline constexpr double kLeastSquarable = 0x1p-50;
inline constexpr double kMostSquarable = 0x1p50;

/// Whether some magnitude is outside this range.
inline bool leavesRange(const Tensor& x, double least, double most) {
  const std::vector<double> values = x.values<double>();
  return std::any_of(values.begin(), values.end(),
                     [=](double v) { return std::abs(v) < least || std::abs(v) > most; });
}

}  // namespace ceras::ops
