// The integer layers that only TFLite models have. docs/tflite.md defines what they compute.
#include <algorithm>
#include <cmath>

#include "ops/integer_schema.hpp"
#include "ops/patch_writer.hpp"
#include "ops/vision.hpp"

namespace ceras::ops {
namespace {

using kernels::Binary;

void expectBytes(const OpCall& call) {
  expectIntegers(call, 1);
  if (Grid::ofInput(call.attrs, 0).bits != 8 || Grid::of(call.attrs).bits != 8)
    fail("its input and its result must have 8 bits");
}

Types inferIntSoftmax(const OpCall& call) {
  expectBytes(call);
  if (call.type(0).rank() == 0) fail("the input is a scalar");
  if (contradicts(TensorType::of(DType::Int32, {256}), call.type(1)))
    fail("the powers must be 256 int32, but are {}", call.type(1).str());
  if (Grid::of(call.attrs) != Grid{0x1p-8F, INT8_MIN})
    fail("its result must have the scale 1/256 and the lowest zero point");
  return {{DType::Int8, call.type(0).shape}};
}

Arrays lowerIntSoftmax(const CallSite& site) {
  const Tensor& powers = site.call.value(1);
  if (!powers) fail<Unsupported>("the powers must be a constant");
  if (std::ranges::min(powers.values<int64_t>()) < 0) fail("a power is negative");
  return site.finish(site.build.integerSoftmax(site.operand(0), site.operand(1)));
}

/// Along one axis: the two pixels that each result lies between, and the weight of the second.
struct Neighbours {
  static constexpr int64_t kOne = 1 << 10;

  Neighbours(const Attrs& attrs, int64_t in, int64_t out) {
    const std::string& mode = attrs.text("coordinate_transformation_mode");
    const bool isCentred = mode == "half_pixel";
    const int64_t less = mode == "align_corners" && out > 1 ? 1 : 0;
    const int64_t step = (kOne * (in - less) + (out - less) / 2) / (out - less);
    const float scale = static_cast<float>(in - less) / static_cast<float>(out - less);
    for (int64_t i = 0; i < out; ++i) {
      const auto at = static_cast<float>(i);
      const double place =
          attrs.integer("in_floats") != 0
              ? (isCentred ? (at + 0.5F) * scale - 0.5F : at * scale)
              : static_cast<double>(i * step + (isCentred ? step / 2 - kOne / 2 : 0)) / kOne;
      first.push_back(std::clamp(static_cast<int64_t>(std::floor(place)), int64_t{0}, in - 1));
      second.push_back(std::clamp(static_cast<int64_t>(std::ceil(place)), int64_t{0}, in - 1));
      weights[1].push_back(static_cast<float>(place - static_cast<double>(first.back())));
      weights[0].push_back(1 - weights[1].back());
    }
  }

  Array pixels(plan::Builder& build, const Array& x, int64_t axis, size_t side) const {
    return build.take(x, axis, Array::of(Tensor::ofInts(side == 0 ? first : second)));
  }
  Array weighted(plan::Builder& build, const Array& x, int64_t axis, size_t side) const {
    Ints shape(4, 1);
    shape[axis] = std::ssize(first);
    return build.binary(Binary::Mul, x, Array::of(Tensor::of(shape, weights[side]).as(x.dtype())));
  }

  Ints first;
  Ints second;
  std::array<std::vector<float>, 2> weights;
};

Types inferIntResize(const OpCall& call) {
  constexpr int64_t kLongestSide = 1 << 16;
  expectBytes(call);
  expectRank(call, 0, 4, "the input");
  const Ints& size = call.attrs.ints("size");
  if (size.size() != 2 || std::ranges::min(size) < 1 || std::ranges::max(size) > kLongestSide)
    fail("'size' must be a height and a width, from 1 to {}", kLongestSide);
  const std::string& mode = call.attrs.text("coordinate_transformation_mode");
  if (mode != "asymmetric" && mode != "half_pixel" && mode != "align_corners")
    fail("'coordinate_transformation_mode' must be asymmetric, half_pixel or align_corners");
  if (Grid::of(call.attrs) != Grid::ofInput(call.attrs, 0))
    fail("its input and its result need one grid");
  const TensorType& x = call.type(0);
  if (x.dim(2).is(0) || x.dim(3).is(0)) fail("its image is empty");
  return {{DType::Int8, Shape{x.dim(0), x.dim(1), size[0], size[1]}}};
}

Arrays lowerIntResize(const CallSite& site) {
  plan::Builder& build = site.build;
  const Attrs& attrs = site.call.attrs;
  const Neighbours rows(attrs, site.operands[0].shape[2], site.shape()[2]);
  const Neighbours columns(attrs, site.operands[0].shape[3], site.shape()[3]);
  const auto plus = [&](const Array& a, const Array& b) {
    return a ? build.binary(Binary::Add, a, b) : b;
  };
  kernels::Epilogue ending{kernels::Type::Int8, kernels::Rounding::HalfAway, 0, INT8_MIN, INT8_MAX};
  Array x = site.operand(0, DType::Float32);
  Array sum;
  if (attrs.integer("in_floats") != 0) {
    // The order of the four terms decides the last bit.
    x = plus(x, Array::scalar(DType::Float32, -INT8_MIN));
    const std::array lines{rows.weighted(build, rows.pixels(build, x, 2, 0), 2, 0),
                           rows.weighted(build, rows.pixels(build, x, 2, 1), 2, 1)};
    for (const size_t side : {0, 1}) {
      for (const Array& line : lines)
        sum = plus(sum, columns.weighted(build, columns.pixels(build, line, 3, side), 3, side));
    }
    sum = build.unary(kernels::Unary::Floor, plus(sum, Array::scalar(DType::Float32, 0.5)));
    ending.zero = INT8_MIN;
    return site.finish(build.rescale(sum, 0, {{0}, {1}, {0}, ending}));
  }
  // All sums are exact: the first have 18 bits, and the second 28.
  for (const size_t side : {0, 1})
    sum = plus(sum, rows.weighted(build, rows.pixels(build, x, 2, side), 2, side));
  x = build.cast(
      build.binary(Binary::Mul, std::exchange(sum, {}), Array::scalar(DType::Float32, 0x1p20)),
      DType::Float64);
  for (const size_t side : {0, 1})
    sum = plus(sum, columns.weighted(build, columns.pixels(build, x, 3, side), 3, side));
  return site.finish(build.rescale(sum, 0, {{0}, {1}, {20}, ending}));
}

/// uint8 to int8, or back. The middle of the one range becomes that of the other.
Types inferRecentre(const OpCall& call) {
  const DType dtype = call.type(0).dtype;
  if (dtype != DType::UInt8 && dtype != DType::Int8)
    fail("the input must be uint8 or int8, but is {}", call.type(0).str());
  return {{dtype == DType::Int8 ? DType::UInt8 : DType::Int8, call.type(0).shape}};
}

Arrays lowerRecentre(const CallSite& site) {
  // The kernel reads any byte as int8.
  const Ints bytes = indexRange(256);
  return site.finish(site.build.lookup(
      site.operand(0), Array::of(Tensor::ofInts(bytes).as(site.results[0].dtype)), INT8_MIN));
}

Patch expandRecentre(const Node& layer) {
  PatchWriter patch;
  const DType dtype = layer.output()->type().dtype;
  const Patch::Ref moved = patch.add("Add", {patch.cast(layer.input(0), DType::Float32),
                                             patch.number(dtype == DType::Int8 ? -128 : 128)});
  patch.replace(layer.output(), patch.cast(moved, dtype));
  return patch;
}

}  // namespace

void addTfliteLayers(OpRegistry& registry) {
  addIntegerLayer(registry, {.name = "IntSoftmax",
                             .operands = {operand("x"), operand("powers")},
                             .attrs = integerAttributes(Reads | Gives, {floatAttr("beta", 1)}),
                             .infer = inferIntSoftmax,
                             .run = Lowered{lowerIntSoftmax},
                             .routes = [](const OpCall& call, const Types& results) {
                               return allAxesBut({call.type(0).rank() - 1}, call, results);
                             }});
  addIntegerLayer(registry,
                  {.name = "IntResize",
                   .operands = {operand("x")},
                   .attrs = integerAttributes(
                       Reads | Gives, {requiredAttr("size", Ints()), intAttr("in_floats", 0),
                                       textAttr("coordinate_transformation_mode", "half_pixel")}),
                   .infer = inferIntResize,
                   .run = Lowered{lowerIntResize},
                   .routes = batchAndChannels});
  registry.add({.name = "Recentre",
                .domain = std::string(kVisionDomain),
                .operands = {operand("x")},
                .infer = inferRecentre,
                .run = Lowered{lowerRecentre},
                .expand = expandRecentre,
                .routes = axesOfEqualSize});
}

}  // namespace ceras::ops
