#include "formats/tflite/fixed_point.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/rounding.hpp"
#include "ops/tflite_scaling.hpp"

namespace ceras::tflite {
namespace {

using kernels::Rounding;
using ops::tflite::Factor;

/// With 31 bits after the point.
int64_t fixed(double real) { return std::llround(std::ldexp(real, 31)); }
int64_t times(int64_t a, int64_t b) { return kernels::divide(a * b, 31, Rounding::HalfUp); }
int64_t shrunk(int64_t x, int64_t bits) { return kernels::divide(x, bits, Rounding::HalfAway); }

/// e^x for an x of at most 0 that has `whole` bits before the point. A Taylor series around -1/8
/// serves a quarter, and each higher bit is a factor.
int64_t exponential(int64_t x, int whole) {
  if (x == 0) return INT32_MAX;
  const int64_t quarter = int64_t{1} << (29 - whole);
  const int64_t part = (x & (quarter - 1)) - quarter;
  const int64_t d = part * (int64_t{1} << whole) + fixed(1.0 / 8);
  const int64_t square = times(d, d);
  const int64_t rest = shrunk(
      times(shrunk(times(square, square), 2) + times(square, d), fixed(1.0 / 3)) + square, 1);
  const int64_t centre = fixed(std::exp(-1.0 / 8));
  int64_t result = centre + times(centre, d + rest);
  for (int bit = 0; bit < whole + 2; ++bit) {
    if (((part - x) & quarter << bit) != 0)
      result = times(result, fixed(std::exp(-std::ldexp(0.25, bit))));
  }
  return result;
}

/// The integers beyond this do not fit a number with `whole` bits before the point.
int64_t radiusOf(const Factor& factor, int whole) {
  return static_cast<int64_t>(std::ldexp((1 << whole) - 1, static_cast<int>(factor.shift) - whole));
}

int64_t within16Bits(int64_t x) { return std::clamp<int64_t>(x, INT16_MIN, INT16_MAX); }

}  // namespace

int64_t fixedSigmoid(int64_t x, float scale) {
  const Factor factor(std::ldexp(double{scale}, 27));
  if (std::abs(x) >= radiusOf(factor, 4)) return x > 0 ? 256 : 0;
  const int64_t a = factor(x);
  if (a == 0) return 128;
  const int64_t upper =
      std::min<int64_t>(2 * kernels::twiceOverOnePlus(exponential(-std::abs(a), 4)), INT32_MAX);
  return shrunk(a > 0 ? upper : INT32_MAX - upper, 23);
}

int64_t fixedTanh(int64_t x, float scale) {
  const Factor factor(std::ldexp(double{scale}, 27));
  if (std::abs(x) >= radiusOf(factor, 4)) return x > 0 ? 128 : -128;
  const int64_t a = factor(x);
  if (a == 0) return 0;
  const int64_t upper = 4 * (kernels::twiceOverOnePlus(exponential(-std::abs(a), 5)) - fixed(0.25));
  return shrunk(a > 0 ? upper : -upper, 24);
}

/// All of it is in 16 bits: x times a ramp from 0 to 1.
int64_t fixedHardSwish(int64_t x, float scale, float resultScale) {
  const auto timesShort = [](int64_t a, const Factor& factor) {
    return kernels::divide(a * within16Bits(kernels::divide(factor.value, 16, Rounding::HalfUp)),
                           15, Rounding::HalfUp);
  };
  const Factor toResult(scale / 128 / resultScale);
  const Factor toRamp(scale / 128 / (3.0F / 32768));
  const int64_t fine = x * 128;
  const int64_t lift = 31 - toRamp.shift;
  const int64_t ramp =
      lift > 0
          ? within16Bits(2 * timesShort(within16Bits(fine * (int64_t{1} << (lift - 1))), toRamp))
          : shrunk(timesShort(fine, toRamp), -lift);
  return shrunk(((ramp + 32768) >> 1) * timesShort(fine, toResult) / 32768, toResult.shift - 31);
}

std::vector<int64_t> softmaxPowers(float scale, float beta) {
  constexpr int kWhole = 5;
  const Factor factor(std::min(std::ldexp(double{beta} * scale, 31 - kWhole), 0x1p31 - 1));
  std::vector<int64_t> powers(256);
  for (int64_t d = 0; d < std::ssize(powers) && d <= radiusOf(factor, kWhole); ++d)
    powers[d] = exponential(factor(-d), kWhole);
  return powers;
}

}  // namespace ceras::tflite
