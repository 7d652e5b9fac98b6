// Arithmetic on sizes that come from a file.
#pragma once

#include <cstdint>
#include <span>

#include "ceras/error.hpp"

namespace ceras {

inline int64_t checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw Error("a size overflows 64 bits");
  return sum;
}

inline int64_t checkedMul(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) throw Error("a size overflows 64 bits");
  return result;
}

inline int64_t product(std::span<const int64_t> factors) {
  int64_t result = 1;
  for (const int64_t factor : factors) result = checkedMul(result, factor);
  return result;
}

/// For a non-negative `a` and a positive `b`.
inline int64_t ceilDiv(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

}  // namespace ceras
