// Grids, multipliers and rounded weights, held to the definitions in docs/quantization.md.
#include "fixtures.hpp"
#include "quant/histogram.hpp"
#include "quant/rounding.hpp"

namespace ceras::test {
namespace {

using quant::Arithmetic;
using quant::Grid;

TEST_CASE("a grid holds 0 and reaches both ends, in every preset") {
  Random random(1);
  for (const std::string& preset : quant::presetNames()) {
    const Arithmetic arithmetic = Arithmetic::load(preset);
    for (int i = 0; i < 200; ++i) {
      const double low = static_cast<double>(between(random, -900, 100)) / 37;
      const double high = low + static_cast<double>(between(random, 1, 2000)) / 37;
      const Grid grid = arithmetic.gridFor(low, high, arithmetic.activationBits);
      CHECK(grid.zero == std::clamp(grid.zero, grid.lowest(), grid.highest()));
      CHECK(grid.realOf(grid.lowest()) <= low + 0.51 * grid.scale);
      CHECK(grid.realOf(grid.highest()) >= high - 0.51 * grid.scale);
      CHECK((arithmetic.zeroPoints || grid.zero == 0));
      CHECK((!arithmetic.shiftsOnly || grid.scale == std::exp2(std::ilogb(grid.scale))));
    }
  }
}

TEST_CASE("a multiplier is as near to its ratio as its bits allow") {
  for (const int bits : {8, 16, 31}) {
    for (int i = 0; i < 60; ++i) {
      const double ratio = 1e-6 * std::pow(1.37, i);
      const auto [value, shift] = Arithmetic{.multiplierBits = bits}.multiplierFor(ratio);
      CHECK(value < int64_t{1} << (bits - 1));
      CHECK(std::abs(std::ldexp(value, static_cast<int>(-shift)) / ratio - 1) <=
            std::exp2(1 - bits) * 1.01);
    }
  }
}

TEST_CASE("a range leaves out a rare outlier, unless the largest number is the answer") {
  std::vector<float> numbers = Random(2).tensor(DType::Float32, {16000}, 1, 0).values<float>();
  numbers[7] = 30;
  quant::Histogram histogram;
  histogram.add(quant::Histogram::digest(Tensor::of({16000}, numbers), 0));
  const Grid clipped = histogram.bestGrid({}, {.bits = 4});
  const Grid whole = histogram.bestGrid({}, {.bits = 4, .keepsTop = true});
  CHECK(clipped.realOf(clipped.highest()) < 15);
  CHECK(whole.realOf(whole.highest()) > 28);
}

learn::Fit fitOf(int64_t inputs) {
  return {{.kind = LinearForm::Dense,
           .outputs = 2,
           .shape = {2, inputs},
           .rows = Random(3).tensor(DType::Float32, {2, inputs}, 1, 0).values<float>(),
           .bias = {0.25, -3}}};
}

TEST_CASE("rounded weights, times their multiplier, stand for the real ones") {
  const learn::Fit fit = fitOf(100);
  const Arithmetic arithmetic;
  const Grid in{.scale = 0.05F, .bits = 8};
  const Grid out{.scale = 0.2F, .bits = 8};
  const Tensors operands =
      quant::roundWeights(fit, {arithmetic, in, quant::Range::all(out), 8}, {}).operands;
  const auto at = [&](size_t operand, size_t index) {
    return operands[operand].values<double>()[index];
  };
  for (size_t row = 0; row < 2; ++row) {
    const double step = at(2, row) / std::exp2(at(3, row)) * out.scale / in.scale;
    double squares = 0;
    for (size_t i = 100 * row; i < 100 * row + 100; ++i)
      squares += std::pow(at(0, i) - fit.filters.rows[i] / step, 2);
    CHECK(squares / 100 < 0.11);  // Rounding to the nearest leaves 1/12.
    CHECK(step < 4.0 / 127);
    CHECK(std::abs(at(1, row) - fit.filters.bias[row] / in.scale / step) <= 0.501);
  }
}

TEST_CASE("no input can overflow a narrow accumulator") {
  const Arithmetic arithmetic{.accumulatorBits = 18};
  const Grid grid{.scale = 0.05F, .bits = 8};
  const auto result =
      quant::roundWeights(fitOf(300), {arithmetic, grid, quant::Range::all(grid), 8}, {});
  CHECK(result.constrained);
  const Ints weights = result.operands[0].values<int64_t>();
  for (size_t row = 0; row < 2; ++row) {
    int64_t most = result.operands[1].values<int64_t>()[row];
    for (const int64_t w : std::span(weights).subspan(300 * row, 300))
      most += std::max(127 * w, -128 * w);
    CHECK(most < 1 << 17);
    CHECK(most > 1 << 15);
  }
}

TEST_CASE("weights that are not finite are refused") {
  learn::Fit fit = fitOf(4);
  fit.filters.rows[5] = NAN;
  CHECK_THROWS_WITH(quant::roundWeights(fit, {Arithmetic(), {}, {}, 8}, {}),
                    ContainsSubstring("NaN"));
}

}  // namespace
}  // namespace ceras::test
