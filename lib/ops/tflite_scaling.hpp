// The multipliers and shifts with which integer layers give TFLite's bits.
#pragma once

#include "ops/integer.hpp"

namespace ceras::ops::tflite {

/// value / 2^shift. The value has 31 bits, unless the ratio is too small to matter.
struct Factor {
  /// Throws Error for a ratio that is negative or too large.
  explicit Factor(double ratio);

  int64_t operator()(int64_t x) const;

  int64_t value = 0;
  int64_t shift = 31;
};

// Each sets the rounding, the multipliers and the shifts of a layer that has its grids.

void scaleBy(const std::vector<Factor>& factors, Attrs& attrs);
void scaleAdd(bool subtracts, Attrs& attrs);
void scaleMean(int64_t count, Attrs& attrs);
/// Its ties go away from `origin`. With `varies`, windows at the edges have fewer taps.
void scaleAverage(int64_t taps, bool varies, int64_t origin, Attrs& attrs);

}  // namespace ceras::ops::tflite
