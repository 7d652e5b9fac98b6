// The one definition of each way in which an integer layer rounds, which the vector kernels equal.
// It needs no type beyond 64 bits.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "kernels.hpp"

namespace ceras::kernels {

inline constexpr int64_t kLeastShift = -31;
inline constexpr int64_t kMostShift = 62;
/// Rounding::Tflite drops so many bits half up, and then any others half away from zero.
inline constexpr int64_t kFirstStage = 31;

/// round(v / 2^shift) for |v| < 2^62. Where that is far beyond 16 bits, only its sign is right.
inline int64_t divide(int64_t v, int64_t shift, Rounding rounding) {
  constexpr int64_t kFar = int64_t{1} << 30;
  if (shift <= 0) return std::clamp(v, -kFar, kFar) * (int64_t{1} << -shift);
  const int64_t half = int64_t{1} << (shift - 1);
  switch (rounding) {
    case Rounding::HalfUp: return (v + half) >> shift;
    case Rounding::HalfEven: return (v + half - 1 + (v >> shift & 1)) >> shift;
    case Rounding::HalfAway: return (v + half - (v < 0 ? 1 : 0)) >> shift;
    case Rounding::Tflite:
      return divide(divide(v, std::min(shift, kFirstStage), Rounding::HalfUp),
                    std::max<int64_t>(shift - kFirstStage, 0), Rounding::HalfAway);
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
  if (rounding == Rounding::Tflite && shift > kFirstStage)
    return divide(2 * high + divide(low, kFirstStage, Rounding::HalfUp), shift - kFirstStage,
                  Rounding::HalfAway);
  if (shift < 34) return divide(std::clamp(high, -kFar, kFar) * kWord + low, shift, rounding);
  return divide(high | (low != 0 ? 1 : 0), shift - 32, rounding);  // That bit only breaks a tie.
}

/// The bits by which a StagedAdd first lifts its terms.
inline int64_t liftFor(Type type) { return type == Type::Int8 ? 20 : 15; }

/// Its term number `index`, for an `x` that is less its zero. A negative multiplier subtracts it.
inline int64_t stagedTerm(const Combine& work, size_t index, int64_t x) {
  const int64_t multiplier = work.multipliers[index];
  const int64_t term = scale(x * (int64_t{1} << liftFor(work.type)), std::abs(multiplier),
                             work.termShifts[index], work.epilogue.rounding);
  return multiplier < 0 ? -term : term;
}

/// 1 / ((1 + x) / 2) with 29 bits after the point, for an x from 0 to 1 with 31. These are the
/// three steps of Newton's method that TFLite takes.
inline int64_t twiceOverOnePlus(int64_t x) {
  const auto times = [](int64_t a, int64_t b) { return divide(a * b, 31, Rounding::HalfUp); };
  constexpr int64_t kOne = int64_t{1} << 29;
  const int64_t half = (x + INT32_MAX + 1) / 2;
  int64_t guess = (48 * kOne + 8) / 17 + times(half, -((32 * kOne + 8) / 17));
  for (int step = 0; step < 3; ++step) guess += 4 * times(guess, kOne - times(half, guess));
  return guess;
}

inline int64_t end(const Epilogue& epilogue, int64_t rounded) {
  return std::clamp<int64_t>(rounded + epilogue.zero, epilogue.min, epilogue.max);
}

}  // namespace ceras::kernels
