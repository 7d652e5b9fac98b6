// Operators that move, repeat or resample elements.
#include <algorithm>
#include <cmath>

#include "formats/tflite/call.hpp"
#include "ops/common.hpp"

namespace ceras::tflite {
namespace {

Ints sizesOf(const Term& x) {
  Ints sizes(x.rank());
  for (int64_t axis = 0; axis < x.rank(); ++axis) sizes[axis] = x.dim(axis).value();
  return sizes;
}

Term reshapedTo(const Call& call, const Term& x, const Ints& shape) {
  const Value* y =
      call.build.add("Reshape", {call.build.plain(x).value, call.build.ints(shape, "shape")});
  return {y, plan::rowMajor(y->type().rank())};
}

/// It only renames the axes.
Term permuted(Term x, const Ints& order) {
  if (std::ssize(order) != x.rank()) fail("its permutation does not fit its input");
  const Ints axes = ops::normalizeAxes(order, x.rank());
  for (int64_t& logical : x.layout) logical = std::ranges::find(axes, logical) - axes.begin();
  return x;
}

/// The lists have an entry for each of `x`'s logical axes.
Term sliced(const Call& call, const Term& x, const Ints& starts, const Ints& ends,
            const Ints& steps) {
  std::array<Ints, 4> lists;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (starts[axis] == 0 && ends[axis] >= x.dim(axis).value() && steps[axis] == 1) continue;
    const std::array own{starts[axis], ends[axis], x.axisOf(axis), steps[axis]};
    for (size_t i = 0; i < lists.size(); ++i) lists[i].push_back(own[i]);
  }
  TermBuilder& build = call.build;
  return lists[0].empty()
             ? x
             : build.map("Slice", x,
                         {build.ints(lists[0], "starts"), build.ints(lists[1], "ends"),
                          build.ints(lists[2], "axes"), build.ints(lists[3], "steps")});
}

Term partAlong(const Call& call, const Term& x, int64_t axis, int64_t first, int64_t end) {
  Ints starts(x.rank());
  Ints ends = sizesOf(x);
  std::tie(starts[axis], ends[axis]) = std::pair(first, end);
  return sliced(call, x, starts, ends, Ints(x.rank(), 1));
}

/// `amounts` has the two of each axis together. Without a `filler`, it adds what stands for 0.
Term padded(const Call& call, const Term& x, const Ints& amounts, const char* mode = "constant",
            Tensor filler = {}) {
  if (std::ssize(amounts) != 2 * x.rank() ||
      std::ranges::any_of(amounts, [](int64_t n) { return n < 0; }))
    fail("it needs two amounts of padding for each axis, which are not negative");
  Ints pads(amounts.size());
  for (int64_t i = 0; i < std::ssize(amounts); ++i)
    pads[i % 2 * x.rank() + x.axisOf(i / 2)] = amounts[i];
  if (!filler)
    filler = Tensor::scalar(x.value->type().dtype,
                            call.isInteger() ? static_cast<double>(call.grid().zero) : 0);
  if (filler.size() != 1) fail("it must pad with one number");
  return call.build.map(
      "Pad", x, {call.build.ints(pads, "pads"), call.build.constant(filler.reshaped({}), "value")},
      {{"mode", std::string(mode)}});
}

void translatePad(const Call& call) {
  const Term x = call.input().rank() == 4 ? call.image() : call.input();
  call.giveMoved(
      padded(call, x, call.ints(1), "constant", call.has(2) ? call.constant(2) : Tensor()));
}

void translateMirrorPad(const Call& call) {
  const bool isSymmetric = call.options.number<int8_t>(0) != 0;
  const Ints amounts = call.ints(1);
  if (isSymmetric && std::ranges::any_of(amounts, [](int64_t n) { return n > 1; }))
    fail<Unsupported>("symmetric padding is supported for one pixel");
  call.giveMoved(padded(call, call.input(), amounts, isSymmetric ? "edge" : "reflect"));
}

void translateReshape(const Call& call) {
  const bool isListed =
      call.has(1) && call.info(1).shape.size() == 1 && call.info(1).dtype == DType::Int32;
  Ints shape = isListed ? call.ints(1) : call.options.list<int32_t, int64_t>(0);
  if (!isListed && (shape.empty() || shape == Ints{0})) shape = call.resultInfo().shape;
  call.giveMoved(reshapedTo(call, call.input(), shape));
}

void translateSqueeze(const Call& call) {
  const Term x = call.input();
  Ints axes = call.options.list<int32_t, int64_t>(0);
  if (axes.empty()) {
    axes = ops::indexRange(x.rank());
    std::erase_if(axes, [&](int64_t axis) { return !x.dim(axis).is(1); });
  }
  call.giveMoved(call.build.squeezed(x, axes));
}

void translateSlice(const Call& call) {
  const Term x = call.input();
  const Ints starts = call.constant(1).as(DType::Int32).values<int64_t>();
  Ints ends = call.constant(2).as(DType::Int32).values<int64_t>();
  if (std::ssize(starts) != x.rank() || ends.size() != starts.size())
    fail("it needs a start and a size for each axis");
  for (size_t i = 0; i < ends.size(); ++i) ends[i] = ends[i] < 0 ? INT64_MAX : starts[i] + ends[i];
  call.giveMoved(sliced(call, x, starts, ends, Ints(x.rank(), 1)));
}

void translateStridedSlice(const Call& call) {
  enum Mask { kBegin, kEnd, kEllipsis, kNewAxis, kShrink, kIsOffset };
  const auto listAt = [&](size_t index) {
    return call.constant(index).as(DType::Int32).values<int64_t>();
  };
  const std::array given{listAt(1), listAt(2), listAt(3)};
  const auto count = std::ssize(given[0]);
  if (count > 31 || given[1].size() != given[0].size() || given[2].size() != given[0].size())
    fail("its starts, ends and steps do not fit together");
  const auto has = [&](Mask mask, int64_t entry) {
    return (call.options.number<uint32_t>(mask) >> entry & 1U) != 0;
  };
  Term x = call.input();
  int64_t named = 0;
  for (int64_t i = 0; i < count; ++i) named += has(kEllipsis, i) || has(kNewAxis, i) ? 0 : 1;
  if (named > x.rank()) fail("it names more axes than its input has");
  Ints starts(x.rank());
  Ints ends = sizesOf(x);
  Ints steps(x.rank(), 1);
  Ints dropped;
  Ints added;
  for (int64_t i = 0, axis = 0; i < count; ++i) {
    if (has(kEllipsis, i)) {
      axis += x.rank() - std::exchange(named, x.rank());
    } else if (has(kNewAxis, i)) {
      added.push_back(axis + std::ssize(added) - std::ssize(dropped));
    } else {
      const bool isForward = (steps[axis] = given[2][i]) > 0;
      starts[axis] = has(kBegin, i) ? (isForward ? 0 : -1) : given[0][i];
      ends[axis] = has(kEnd, i) ? (isForward ? INT64_MAX : INT64_MIN)
                                : given[1][i] + (call.options.flag(kIsOffset) ? given[0][i] : 0);
      if (has(kShrink, i)) {
        std::tie(ends[axis], steps[axis]) =
            std::pair(starts[axis] == -1 ? INT64_MAX : starts[axis] + 1, 1);
        dropped.push_back(axis);
      }
      ++axis;
    }
  }
  x = call.build.squeezed(sliced(call, x, starts, ends, steps), dropped);
  call.giveMoved(call.build.unsqueezed(x, added));
}

void translateSplit(const Call& call, bool hasSizes) {
  const size_t data = hasSizes ? 0 : 1;
  const Term x = call.input(data);
  const int64_t axis = ops::normalizeAxis(call.integer(hasSizes ? 2 : 0), x.rank());
  const auto count = std::ssize(call.op.outputs);
  Ints sizes = hasSizes ? call.constant(1).as(DType::Int32).values<int64_t>()
                        : Ints(count, x.dim(axis).value() / count);
  int64_t rest = x.dim(axis).value();
  for (const int64_t size : sizes) rest -= std::max<int64_t>(size, 0);
  for (int64_t& size : sizes) size = size < 0 ? std::exchange(rest, 0) : size;
  if (rest != 0 || std::ssize(sizes) != count || std::ranges::min(sizes) < 0)
    fail("its parts do not fit its input");
  for (int64_t i = 0, first = 0; i < count; first += sizes[i++])
    call.giveMoved(partAlong(call, x, axis, first, first + sizes[i]), i, data);
}

void translateUnpack(const Call& call) {
  const Term x = call.input();
  const int64_t axis = ops::normalizeAxis(call.options.number<int32_t>(1), x.rank());
  for (int64_t i = 0; i < std::ssize(call.op.outputs); ++i)
    call.giveMoved(call.build.squeezed(partAlong(call, x, axis, i, i + 1), {axis}), i);
}

/// Integers of uint8 are brought to the result's grid, in floats. Those of int8 stay as they are.
Term onResultsGrid(const Call& call, size_t index) {
  const TensorInfo from = call.info(index);
  const TensorInfo to = call.resultInfo();
  if (!isQuantized(from) || gridOf(from) == gridOf(to)) return call.input(index);
  const float ratio = from.scales[0] * (1 / to.scales[0]);
  const float bias = -static_cast<float>(from.zeros[0]) * ratio;
  return call.lookUp(call.input(index), from, to, [&](int64_t q) -> int64_t {
    if (from.dtype == DType::Int8) return q;
    const float real = static_cast<float>(q) * ratio + bias;
    return std::llround(std::fmin(std::fmax(real, -1e3F), 1e3F)) + to.zeros[0];
  });
}

void translateJoin(const Call& call, bool stacks) {
  const int64_t axis = call.options.number<int32_t>(stacks ? 1 : 0);
  Terms parts;
  for (size_t i = 0; i < std::max<size_t>(call.op.inputs.size(), 1); ++i) {
    const Term part = onResultsGrid(call, i);
    parts.push_back(stacks ? call.build.unsqueezed(part, {axis}) : part);
  }
  call.build.align(parts, 0);
  Values operands(parts.size());
  std::ranges::transform(parts, operands.begin(), &Term::value);
  const Term y =
      parts[0].with(call.build.add("Concat", operands, {{"axis", parts[0].axisOf(axis)}}));
  call.give(stacks ? y : call.activated(y, call.fused(1)));
}

void translateGather(const Call& call) {
  if (call.options.number<int32_t>(1) != 0) fail<Unsupported>("its batch_dims are not supported");
  TermBuilder& build = call.build;
  const Value* x = build.plain(call.input()).value;
  const Value* y = build.add("Gather", {x, build.plain(call.input(1)).value},
                             {{"axis", int64_t{call.options.number<int32_t>(0)}}});
  call.giveMoved({y, plan::rowMajor(y->type().rank())});
}

void translateTile(const Call& call) {
  const Term x = call.build.plain(call.input());
  call.giveMoved(call.build.map("Tile", x, {call.build.ints(call.ints(1), "repeats")}));
}

void translateBlocks(const Call& call, const char* type) {
  call.giveMoved(call.build.map(type, call.image(), {},
                                {{"blocksize", int64_t{call.options.number<int32_t>(0)}}}));
}

/// So older converters spell a dilation.
void translateBatchBlocks(const Call& call, bool toBatch) {
  Term x = call.input();
  const Ints block = call.constant(1).as(DType::Int32).values<int64_t>();
  const Ints edges = call.constant(2).as(DType::Int32).values<int64_t>();
  if (x.rank() != 4 || block.size() != 2 || edges.size() != 4 || std::ranges::min(block) < 1)
    fail<Unsupported>("it is supported for images, with blocks of two sizes");
  if (toBatch) x = padded(call, x, {0, 0, edges[0], edges[1], edges[2], edges[3], 0, 0});
  const Ints n = sizesOf(x);
  x = toBatch
          ? permuted(reshapedTo(call, x,
                                {n[0], n[1] / block[0], block[0], n[2] / block[1], block[1], n[3]}),
                     {2, 4, 0, 1, 3, 5})
          : permuted(reshapedTo(call, x, {block[0], block[1], -1, n[1], n[2], n[3]}),
                     {2, 3, 0, 4, 1, 5});
  const Ints m = sizesOf(x);
  if (toBatch) return call.giveMoved(reshapedTo(call, x, {-1, m[3], m[4], m[5]}));
  x = reshapedTo(call, x, {m[0], m[1] * m[2], m[3] * m[4], m[5]});
  call.giveMoved(sliced(call, x, {0, edges[0], edges[2], 0},
                        {m[0], m[1] * m[2] - edges[1], m[3] * m[4] - edges[3], m[5]}, Ints(4, 1)));
}

Ints sizeAfterResize(const Call& call) {
  constexpr int64_t kLongestSide = 1 << 16;
  Ints size = call.ints(1);
  if (size.size() != 2 || std::ranges::min(size) < 1 || std::ranges::max(size) > kLongestSide)
    fail("its new size must be a height and a width, from 1 to {}", kLongestSide);
  return size;
}

void translateBilinear(const Call& call) {
  const Term x = call.image();
  const Ints size = sizeAfterResize(call);
  const std::string mode = call.options.flag(2)   ? "align_corners"
                           : call.options.flag(3) ? "half_pixel"
                                                  : "asymmetric";
  Attrs attrs{{"coordinate_transformation_mode", mode}};
  if (!call.isInteger()) {
    attrs.set("mode", std::string("linear"));
    const Ints sizes{x.dim(0).value(), x.dim(3).value(), size[0], size[1]};
    return call.give(
        call.build.map("Resize", x, {nullptr, nullptr, call.build.ints(sizes, "sizes")}, attrs));
  }
  attrs.set("size", size);
  attrs.set("in_floats", int64_t{call.info(0).dtype == DType::UInt8});
  Grid::storeInputs({call.grid()}, attrs);
  call.grid().store(attrs);
  call.giveMoved(call.build.map("IntResize", x, {}, attrs));
}

/// Where it does more than repeat each pixel, the pixels are listed, so that no other rounding can
/// pick another.
void translateNearest(const Call& call) {
  TermBuilder& build = call.build;
  Term x = call.image();
  const Ints size = sizeAfterResize(call);
  const bool aligns = call.options.flag(0);
  std::vector<float> repeats(4, 1);
  for (const int64_t i : {0, 1}) {
    const int64_t in = x.dim(1 + i).value();
    if (in < 1) fail("its image is empty");
    const int64_t less = aligns && size[i] > 1 ? 1 : 0;
    const float scale = static_cast<float>(in - less) / static_cast<float>(size[i] - less);
    Ints pixels(size[i]);
    bool isRepeated = size[i] % in == 0;
    for (int64_t k = 0; k < size[i]; ++k) {
      const float place = (static_cast<float>(k) + (call.options.flag(1) ? 0.5F : 0)) * scale;
      pixels[k] = std::min(static_cast<int64_t>(aligns ? std::round(place) : place), in - 1);
      isRepeated = isRepeated && pixels[k] == k / (size[i] / in);
    }
    if (isRepeated)
      repeats[2 + i] = static_cast<float>(size[i]) / static_cast<float>(in);
    else
      x = build.map("Gather", x, {build.ints(pixels, "pixels")}, {{"axis", 2 + i}});
  }
  if (repeats[2] * repeats[3] > 1) {
    x = build.map("Resize", x, {nullptr, build.constant(Tensor::of({4}, repeats), "scales")},
                  {{"mode", std::string("nearest")},
                   {"nearest_mode", std::string("floor")},
                   {"coordinate_transformation_mode", std::string("asymmetric")}});
  }
  call.giveMoved(x);
}

void translateShape(const Call& call) {
  const Tensor shape = Tensor::ofInts(sizesOf(call.input())).as(call.resultInfo().dtype);
  call.give({call.build.constant(shape, "shape"), {0}});
}

}  // namespace

void addMovements(Translators& translators) {
  translators.insert({
      {"PAD", translatePad},
      {"PADV2", translatePad},
      {"MIRROR_PAD", translateMirrorPad},
      {"RESHAPE", translateReshape},
      {"SQUEEZE", translateSqueeze},
      {"EXPAND_DIMS",
       [](const Call& call) {
         call.giveMoved(call.build.unsqueezed(call.input(), {call.integer(1)}));
       }},
      {"TRANSPOSE", [](const Call& call) { call.giveMoved(permuted(call.input(), call.ints(1))); }},
      {"SLICE", translateSlice},
      {"STRIDED_SLICE", translateStridedSlice},
      {"SPLIT", [](const Call& call) { translateSplit(call, false); }},
      {"SPLIT_V", [](const Call& call) { translateSplit(call, true); }},
      {"UNPACK", translateUnpack},
      {"CONCATENATION", [](const Call& call) { translateJoin(call, false); }},
      {"PACK", [](const Call& call) { translateJoin(call, true); }},
      {"GATHER", translateGather},
      {"TILE", translateTile},
      {"SPACE_TO_DEPTH", [](const Call& call) { translateBlocks(call, "SpaceToDepth"); }},
      {"DEPTH_TO_SPACE", [](const Call& call) { translateBlocks(call, "DepthToSpace"); }},
      {"SPACE_TO_BATCH_ND", [](const Call& call) { translateBatchBlocks(call, true); }},
      {"BATCH_TO_SPACE_ND", [](const Call& call) { translateBatchBlocks(call, false); }},
      {"RESIZE_BILINEAR", translateBilinear},
      {"RESIZE_NEAREST_NEIGHBOR", translateNearest},
      {"SHAPE", translateShape},
  });
}

}  // namespace ceras::tflite
