#include "eval/random.hpp"

#include <algorithm>
#include <numbers>

#include "ir/dtype.hpp"
#include "support/text.hpp"

namespace ceras {

// SplitMix64.
uint64_t Random::bits() {
  uint64_t z = state_ += 0x9E3779B97F4A7C15U;
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
  return z ^ (z >> 31U);
}

// The sum of four uniform variables, centred and scaled to variance 1.
double Random::normal() {
  const uint64_t word = bits();
  uint64_t sum = 0;
  for (unsigned shift = 0; shift < 64; shift += 16) sum += (word >> shift) & 0xFFFFU;
  return (static_cast<double>(sum) / 0xFFFF - 2) * std::numbers::sqrt3;
}

Tensor Random::tensor(DType dtype, const Ints& shape, double spread, double mean) {
  if (!isNumeric(dtype)) fail<Unsupported>("there are no test inputs of type {}", nameOf(dtype));
  Tensor result = Tensor::allocate(DType::Float64, shape);
  const bool floats = isFloat(dtype);
  std::generate_n(result.mutableData<double>(), result.size(), [&] {
    return floats ? mean + spread * normal() : static_cast<double>(bits() >> 63U);
  });
  return result.as(dtype);
}

}  // namespace ceras
