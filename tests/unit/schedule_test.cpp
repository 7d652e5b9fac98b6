// Tiles, against byte counts and windows that are worked out here.
#include "fixtures.hpp"
#include "schedule/tiling.hpp"

namespace ceras::test {
namespace {

using namespace schedule;

struct Conv {
  int64_t inputs;
  int64_t outputs;
  int64_t side;
  int64_t stride;

  int64_t resultSide() const { return (side - 1) / stride + 1; }
  Model model() const {
    return modelOf(fmt::format(
        R"("inputs": [{{"name": "x", "shape": [1, {0}, {1}, {1}]}}], "outputs": ["y"], "tensors": {{"w": {3}}},
           "layers": [{{"name": "y", "type": "Conv2D", "inputs": ["x", "w"],
                        "attrs": {{"strides": [{2}, {2}], "pads": [1, 1, 1, 1]}}}}])",
        inputs, side, stride, randomTensor({outputs, inputs, 3, 3}, 1)));
  }
  /// The rows of the input that a 3x3 window reads for the tile, its weights and its result.
  int64_t bytesOf(const Tile& tile) const {
    const auto [first, count] = tile[kRows];
    const int64_t rows =
        std::min((first + count - 1) * stride + 2, side) - std::max<int64_t>(first * stride - 1, 0);
    return 4 * (inputs * rows * side + tile[kChannels].count * (inputs * 9 + count * resultSide()));
  }
};

Tiling tilingOf(const Chain& chain, const Unit& unit) { return Tilings().of(chain, unit, {}); }

TEST_CASE("tiles cover each result once, and each fits the buffer") {
  Random random(1);
  int tiled = 0;
  for (int i = 0; i < 60; ++i) {
    const Conv conv{between(random, 1, 6), between(random, 1, 12), between(random, 3, 14),
                    between(random, 1, 2)};
    const Unit unit{.ops = {"Conv"}, .bufferBytes = between(random, 1500, 4000)};
    const Model model = conv.model();
    const Tiling tiling = tilingOf(Chain({&model.graph.nodes().front()}, {}), unit);
    REQUIRE(tiling.objection.empty());
    Ints covered(conv.outputs * conv.resultSide());
    for (const Tile& tile : tiling.tiles) {
      CHECK(conv.bytesOf(tile) <= unit.bufferBytes);
      for (int64_t c = 0; c < tile[kChannels].count; ++c) {
        for (int64_t row = 0; row < tile[kRows].count; ++row)
          ++covered.at((tile[kChannels].first + c) * conv.resultSide() + tile[kRows].first + row);
      }
    }
    CHECK(covered == Ints(covered.size(), 1));
    tiled += tiling.tiles.size() > 1 ? 1 : 0;
  }
  CHECK(tiled > 15);
}

TEST_CASE("a buffer that is smaller than the smallest tile is an objection") {
  const Conv conv{4, 4, 10, 1};
  const Model model = conv.model();
  const Chain chain({&model.graph.nodes().front()}, {});
  const int64_t least = conv.bytesOf({Span{}, Span{}, Span{5, 1}});
  CHECK(tilingOf(chain, {.bufferBytes = least}).objection.empty());
  CHECK_THAT(tilingOf(chain, {.bufferBytes = least - 1}).objection, ContainsSubstring("buffer"));
}

TEST_CASE("a float layer that will be quantized takes the bytes of its integers") {
  const Model model = Conv{4, 6, 10, 1}.model();
  const Chain chain({&model.graph.nodes().front()}, quant::SizeModel(quant::Arithmetic()));
  constexpr int64_t kBiasMultiplierAndShift = 3 * sizeof(int32_t);
  CHECK(chain.loadOf(chain.whole()).bytes() ==
        4 * 100 + 6 * (4 * 9 + kBiasMultiplierAndShift + 100));
}

}  // namespace
}  // namespace ceras::test
