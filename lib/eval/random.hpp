// Seeded test inputs.
#pragma once

#include "ceras/tensor.hpp"

namespace ceras {

/// The same numbers for a seed on every machine, which <random>'s distributions do not promise.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  /// Close to a standard normal variable.
  double normal();
  /// Floats are `mean + spread * normal()`. Integers are 0 or 1, which suits indices and masks.
  /// Throws Unsupported for other types.
  Tensor tensor(DType dtype, const Ints& shape, double spread = 1, double mean = 0);

 private:
  uint64_t state_;
};

}  // namespace ceras
