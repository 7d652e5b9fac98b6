// The one definition of how an integer layer rounds. It needs no type beyond 64 bits.
#pragma once

#include <algorithm>

#include "kernels.hpp"

namespace ceras::kernels {

inline constexpr int64_t kLeastShift = -31;
inline constexpr int64_t kMostShift = 62;

/// round(v / 2^shift) for |v| < 2^62. Where that is far beyond 16 bits, only its sign is right.
inline int64_t divide(int64_t v, int64_t shift, Rounding rounding) {
  constexpr int64_t kFar = int64_t{1} << 30;
  if (shift <= 0) return std::clamp(v, -kFar, kFar) * (int64_t{1} << -shift);
  const int64_t half = int64_t{1} << (shift - 1);
  switch (rounding) {
    case Rounding::HalfUp: return (v + half) >> shift;
    case Rounding::HalfEven: return (v + half - 1 + (v >> shift & 1)) >> shift;
    case Rounding::HalfAway: return (v + half - (v < 0 ? 1 : 0)) >> shift;
    default: return v >> shift;
  }
}

/// The same of v * multiplier, for any v and a multiplier of 32 bits.
inline int64_t scale(int64_t v, int64_t multiplier, int64_t shift, Rounding rounding) {
  constexpr int64_t kWord = int64_t{1} << 32;
  constexpr int64_t kFar = int64_t{1} << 29;
  if (v > -kWord / 2 && v < kWord / 2) return divide(v * multiplier, shift, rounding);
  // The product is high * 2^32 + low.
  const int64_t below = (v & (kWord - 1)) * multiplier;
  const int64_t high = (v >> 32) * multiplier + (below >> 32);
  const int64_t low = below & (kWord - 1);
  if (shift < 34) return divide(std::clamp(high, -kFar, kFar) * kWord + low, shift, rounding);
  return divide(high | (low != 0 ? 1 : 0), shift - 32, rounding);  // That bit only breaks a tie.
}

inline int64_t end(const Epilogue& epilogue, int64_t rounded) {
  return std::clamp<int64_t>(rounded + epilogue.zero, epilogue.min, epilogue.max);
}

}  // namespace ceras::kernels
