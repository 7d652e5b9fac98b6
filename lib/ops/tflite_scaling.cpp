#include "ops/tflite_scaling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/rounding.hpp"
#include "ops/common.hpp"

namespace ceras::ops::tflite {

Factor::Factor(double ratio) {
  if (!(ratio >= 0 && ratio < 0x1p40))
    fail("its scales have the ratio {}, which no multiplier holds", ratio);
  int exponent = 0;
  int64_t digits = std::llround(std::ldexp(std::frexp(ratio, &exponent), 31));
  if (digits > INT32_MAX) {
    digits /= 2;
    ++exponent;
  }
  if (31 - exponent > kernels::kMostShift) return;
  value = digits;
  shift = 31 - exponent;
}

int64_t Factor::operator()(int64_t x) const {
  return kernels::scale(x, value, shift, kernels::Rounding::Tflite);
}

void scaleBy(const std::vector<Factor>& factors, Attrs& attrs) {
  Ints values;
  Ints shifts;
  for (const Factor& factor : factors) {
    values.push_back(factor.value);
    shifts.push_back(factor.shift);
  }
  attrs.set("rounding", roundingNames().at(static_cast<size_t>(kernels::Rounding::Tflite)));
  attrs.set("multipliers", values);
  attrs.set("shifts", shifts);
}

void scaleAdd(bool subtracts, Attrs& attrs) {
  const std::array inputs{Grid::ofInput(attrs, 0), Grid::ofInput(attrs, 1)};
  const double common = 2 * double{std::max(inputs[0].scale, inputs[1].scale)};
  const int64_t lift = kernels::liftFor(
      plan::kernelType(inputs[0].bits > inputs[1].bits ? inputs[0].dtype() : inputs[1].dtype()));
  Factor second(inputs[1].scale / common);
  if (subtracts) second.value = -second.value;
  scaleBy({Factor(inputs[0].scale / common), second,
           Factor(common / std::ldexp(double{attrs.real("scale")}, static_cast<int>(lift)))},
          attrs);
}

void scaleMean(int64_t count, Attrs& attrs) {
  if (count < 1) fail("it has nothing to take the mean of");
  Factor factor(double{Grid::ofInput(attrs, 0).scale} / attrs.real("scale"));
  const int64_t bits =
      std::min({static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count))) - 1, int64_t{32},
                kernels::kMostShift - factor.shift});
  factor.value = (factor.value << bits) / count;
  factor.shift += bits;
  scaleBy({factor}, attrs);
}

/// A multiplier that is rounded up divides exactly, ties included, while it has the bits to spare.
void scaleAverage(int64_t taps, bool varies, int64_t origin, Attrs& attrs) {
  const int64_t most = varies ? 1 << 10 : 1 << 20;
  if (taps < 1 || taps > most)
    fail("its window has {} taps, and at most {} are divided exactly", taps, most);
  const int64_t shift =
      30 + (varies ? 0 : static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(taps))) - 1);
  Ints values;
  for (int64_t count = varies ? 1 : taps; count <= taps; ++count)
    values.push_back(ceilDiv(int64_t{1} << shift, count));
  attrs.set("rounding", roundingNames().at(static_cast<size_t>(kernels::Rounding::HalfAway)));
  attrs.set("multipliers", values);
  attrs.set("shifts", Ints{shift});
  attrs.set("origin", origin);
}

}  // namespace ceras::ops::tflite
