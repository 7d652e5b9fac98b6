// Slice and Pad.
#include "ops/slice.hpp"

#include <algorithm>
#include <limits>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

/// The axes in operand `index`, or the first `count` if it is omitted.
std::optional<Ints> listedAxes(const OpCall& call, size_t index, const Dim& count) {
  const int64_t rank = call.type(0).rank();
  if (rank < 0 || count.value() > kMaxRank) return std::nullopt;
  if (!call.has(index) && !count.known()) return std::nullopt;
  const auto axes = call.has(index) ? constantInts(call, index) : indexRange(count.value());
  return axes ? std::optional(normalizeAxes(*axes, rank)) : std::nullopt;
}

SliceAxis resolveSlice(SliceAxis slice, const Dim& size) {
  if (slice.step == 0) fail("a step is 0");
  if (!size.known()) {
    // Exporters mean "to the end" by the largest int32 too.
    slice.whole =
        slice.start == 0 && slice.step == 1 && slice.end >= std::numeric_limits<int32_t>::max();
    slice.count = slice.whole ? size : Dim();
    return slice;
  }
  const int64_t n = size.value();
  const bool forward = slice.step > 0;
  const auto clamped = [&](int64_t index, int64_t least) {
    return std::min(std::max(index < 0 ? index + n : index, least), forward ? n : n - 1);
  };
  slice.start = clamped(slice.start, 0);
  slice.end = clamped(slice.end, forward ? 0 : -1);
  slice.step = std::clamp(slice.step, -n - 1, n + 1);
  const int64_t distance = forward ? slice.end - slice.start : slice.start - slice.end;
  slice.count = ceilDiv(std::max<int64_t>(distance, 0), std::abs(slice.step));
  slice.whole = slice.count.is(n) && (forward || n <= 1);
  return slice;
}

Types inferSlice(const OpCall& call) {
  TensorType y = likeFirstOperand(call)[0];
  if (!y.shape) return {y};
  if (const auto slices = sliceAxes(call)) {
    for (const SliceAxis& slice : *slices) (*y.shape)[slice.axis] = slice.count;
    return {y};
  }
  for (const int64_t axis : listedAxes(call, 3, call.type(1).dim(0)).value_or(indexRange(y.rank())))
    (*y.shape)[axis] = Dim();
  return {y};
}

Arrays lowerSlice(const CallSite& site) {
  Array y = site.operands[0];
  const std::vector<SliceAxis> slices = sliceAxes(site.call).value();
  for (const SliceAxis& slice : slices)
    y = y.sliced(slice.axis, slice.start, slice.count.value(), slice.step);
  return {y};
}

Types inferPad(const OpCall& call) {
  TensorType y = likeFirstOperand(call)[0];
  const auto pads = padAmounts(call);
  for (int64_t i = 0; i < y.rank(); ++i) {
    Dim& dim = (*y.shape)[i];
    const int64_t growth = pads ? (*pads)[i] + (*pads)[y.rank() + i] : 0;
    if (!pads || growth != 0) dim = pads && dim.known() ? Dim(dim.value() + growth) : Dim();
  }
  return {y};
}

/// The index in [0, size) that padding position `at` repeats.
int64_t paddedIndex(const std::string& mode, int64_t at, int64_t size) {
  if (at >= 0 && at < size) return at;

  if (size <= 0) fail("an empty axis cannot be padded in mode '{}'", mode);
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(at, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * size - 2;
  const int64_t phase = (at % period + period) % period;
  return phase < size ? phase : period - phase;
}

/// `x` at `corner` of the result, with the padding value on each side of it.
Array surround(const CallSite& site, const Array& x, const Ints& corner) {
  const Ints shape = site.shape();
  const Array value = site.operand(2) ? site.build.reshape(site.operand(2, x.dtype()), {})
                                      : Array::scalar(x.dtype(), 0);
  Array fill = value.expanded(shape);
  if (x.size() == 0) return fill;
  std::vector<plan::Builder::Piece> pieces{{x, corner}};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Ints at(x.rank(), 0);
    pieces.push_back({fill.sliced(axis, 0, corner[axis]), at});
    at[axis] = corner[axis] + x.shape[axis];
    pieces.push_back({fill.sliced(axis, 0, shape[axis] - at[axis]), at});
  }
  return site.build.assemble(shape, pieces);
}

Arrays lowerPad(const CallSite& site) {
  const std::string& mode = site.call.attrs.text("mode");
  const Ints pads = padAmounts(site.call).value();
  const Ints shape = site.shape();
  Array y = site.operands[0];
  Ints corner;
  for (int64_t axis = 0; axis < y.rank(); ++axis) {
    // Negative amounts crop first.
    const int64_t first = std::max<int64_t>(-pads[axis], 0);
    const int64_t size = y.shape[axis] - first + std::min<int64_t>(pads[y.rank() + axis], 0);
    y = y.sliced(axis, first, std::max<int64_t>(size, 0));
    corner.push_back(pads[axis] + first);
    if (mode == "constant" || size == shape[axis]) continue;
    Ints indices = offsets(shape[axis], 1, -corner[axis]);
    for (int64_t& index : indices) index = paddedIndex(mode, index, size);
    y = site.build.take(y, axis, Array::of(Tensor::ofInts(indices)));
  }
  return {y.shape == shape ? y : surround(site, y, corner)};
}

}  // namespace

std::optional<std::vector<SliceAxis>> sliceAxes(const OpCall& call) {
  const auto starts = constantInts(call, 1);
  const auto ends = constantInts(call, 2);
  if (!starts || !ends) return std::nullopt;
  if (call.type(0).shape && std::ssize(*starts) > call.type(0).rank())
    fail("it has {} for {}", counted(starts->size(), "start"), call.type(0).str());
  const auto axes = listedAxes(call, 3, std::ssize(*starts));
  const auto steps = call.has(4) ? constantInts(call, 4) : Ints(starts->size(), 1);
  if (!axes || !steps) return std::nullopt;
  if (ends->size() != starts->size() || axes->size() != starts->size() ||
      steps->size() != starts->size())
    fail("starts, ends, axes and steps differ in length");
  std::vector<SliceAxis> slices;
  for (size_t i = 0; i < starts->size(); ++i) {
    // By the specification this is empty; ONNX Runtime runs backwards to the start.
    if ((*steps)[i] < 0 && (*ends)[i] >= std::numeric_limits<int32_t>::max()) return std::nullopt;
    slices.push_back(resolveSlice({(*axes)[i], (*starts)[i], (*ends)[i], (*steps)[i]},
                                  call.type(0).dim((*axes)[i])));
  }
  return slices;
}

std::optional<Ints> padAmounts(const OpCall& call) {
  const int64_t rank = call.type(0).rank();
  const auto listed = constantInts(call, 1);
  const auto axes = listedAxes(call, 3, rank);
  if (!listed || !axes) return std::nullopt;
  if (listed->size() != 2 * axes->size())
    fail("pads is {}, but must have {} entries", listText(*listed), 2 * axes->size());
  Ints pads(2 * rank, 0);
  for (size_t i = 0; i < listed->size(); ++i) {
    const int64_t amount = (*listed)[i];
    if (amount < -kMaxDim || amount > kMaxDim) fail("a padding of {} is out of range", amount);
    pads[(*axes)[i % axes->size()] + (i < axes->size() ? 0 : rank)] = amount;
  }
  return pads;
}

namespace {

AxisRoutes sliceRoutes(const OpCall& call, const Types& /*results*/) {
  const auto slices = sliceAxes(call);
  AxisRoutes routes = keptAxes(indexRange(slices ? call.type(0).rank() : 0));
  for (const SliceAxis& slice : slices.value_or(std::vector<SliceAxis>())) {
    if (!slice.whole) routes[slice.axis].part = {slice.count.value(), slice.start, slice.step};
  }
  std::erase_if(routes, [&](const AxisRoute& route) {
    return route.part && !call.type(0).dim(route.axis).known();
  });
  return routes;
}

AxisRoutes padRoutes(const OpCall& call, const Types& /*results*/) {
  const Ints pads = padAmounts(call).value_or(Ints());
  const bool fills = call.attrs.text("mode") == "constant";
  AxisRoutes routes;
  for (const int64_t axis : indexRange(std::ssize(pads) / 2)) {
    const auto [least, most] = std::minmax(pads[axis], pads[axis + pads.size() / 2]);
    const Dim size = call.type(0).dim(axis);
    if (least == 0 && most == 0)
      routes.push_back({0, axis, 0, axis});
    else if (fills && least >= 0 && size.known())
      routes.push_back({0, axis, 0, axis, {{.count = size.value(), .to = pads[axis]}}});
  }
  return routes;
}

unsigned padTraits(const OpCall& call) {
  if (call.attrs.text("mode") != "constant") return OpDef::Homogeneous;
  const bool zeros =
      !call.has(2) || (call.value(2) && call.value(2).values<double>() == std::vector{0.0});
  return OpDef::Fills | (zeros ? OpDef::Homogeneous : 0U);
}

}  // namespace

void addSliceAndPad(OpRegistry& registry) {
  constexpr auto kIndex = OperandSpec::Index;
  registry.add({.name = "Slice",
                .operands = {operand("x"), onceAttribute(10, operand("starts", kIndex)),
                             onceAttribute(10, operand("ends", kIndex)),
                             onceAttribute(10, optionalOperand("axes", kIndex)),
                             onceAttribute(1, optionalOperand("steps", kIndex))},
                .traits = OpDef::Moves,
                .infer = inferSlice,
                .run = Lowered{lowerSlice},
                .routes = sliceRoutes});
  registry.add(
      {.name = "Pad",
       .operands = {operand("x"), onceAttribute(11, operand("pads", kIndex)),
                    onceAttribute(11,
                                  withRole(OperandSpec::Filler,
                                           optionalOperand("constant_value", OperandSpec::Scalar)),
                                  "value"),
                    optionalOperand("axes", kIndex)},
       .attrs = {textAttr("mode", "constant")},
       .traits = OpDef::Local | OpDef::Picks,
       .accepts =
           [](const Attrs& attrs) {
             const std::string& mode = attrs.text("mode");
             return mode == "constant" || mode == "edge" || mode == "reflect" || mode == "wrap";
           },
       .infer = inferPad,
       .run = Lowered{lowerPad},
       .routes = padRoutes,
       .traitsOf = padTraits});
}

}  // namespace ceras::ops
