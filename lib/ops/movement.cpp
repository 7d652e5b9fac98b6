// Operators that rearrange or repeat elements.
#include <algorithm>
#include <numeric>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

int64_t axisOf(const OpCall& call, int64_t rank) {
  return normalizeAxis(call.attrs.integer("axis"), rank);
}

void implyPermutation(const OpCall& call, Attrs& attrs) {
  const int64_t rank = call.type(0).rank();
  if (rank >= 0) attrs.imply("perm", offsets(rank, -1, rank - 1));
}

Ints permutationOf(const OpCall& call) {
  Attrs attrs = call.attrs;
  implyPermutation(call, attrs);
  return attrs.ints("perm");
}

Types inferTranspose(const OpCall& call) {
  const TensorType& x = call.type(0);
  if (!x.shape && !call.attrs.has("perm")) return {{x.dtype}};
  const Ints perm = permutationOf(call);
  Ints sorted = perm;
  std::sort(sorted.begin(), sorted.end());
  if (sorted != indexRange(x.shape ? x.rank() : std::ssize(perm)))
    fail("perm {} is not a permutation of the axes of {}", listText(perm), x.str());
  Shape shape;
  for (const int64_t axis : perm) shape.push_back(x.dim(axis));
  return {{x.dtype, shape}};
}

Types inferConcat(const OpCall& call) {
  TensorType y;
  bool allRanked = true;
  for (const Operand& part : call.operands) {
    if (y.dtype == DType::Unknown) y.dtype = part.type.dtype;
    allRanked = allRanked && part.type.shape;
    if (!part.type.shape) continue;
    const int64_t axis = axisOf(call, part.type.rank());
    if (!y.shape) {
      y.shape = part.type.shape;
      continue;
    }
    if (part.type.rank() != y.rank()) fail("it joins ranks {} and {}", y.rank(), part.type.rank());
    for (int64_t i = 0; i < y.rank(); ++i) {
      Dim& dim = (*y.shape)[i];
      const Dim other = part.type.dim(i);
      if (i != axis) {
        dim = unify(dim, other, "the sizes of its inputs off the joined axis");
      } else {
        dim = dim.known() && other.known() ? Dim(checkedAdd(dim.value(), other.value())) : Dim();
      }
    }
  }
  if (y.shape && !allRanked) (*y.shape)[axisOf(call, y.rank())] = Dim();
  return {y};
}

Tensors runConcat(const OpCall& call, const Types& out) {
  Tensor y = Tensor::allocate(out[0].dtype, out[0].dims());
  const int64_t rows = productOf(y.shape(), 0, axisOf(call, y.rank()));
  auto* next = y.mutableData<std::byte>();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Operand& part : call.operands) {
      const int64_t length = part.value.size() / rows;
      const Tensor piece = part.value.part(row * length, length);
      next = std::copy(piece.bytes().begin(), piece.bytes().end(), next);
    }
  }
  return {y};
}

Types inferSplit(const OpCall& call) {
  const TensorType& x = call.type(0);
  const auto count = static_cast<int64_t>(call.outputCount);
  Types parts(count, {x.dtype, x.shape});
  if (!x.shape) return parts;
  const int64_t axis = axisOf(call, x.rank());
  const Dim whole = x.dim(axis);
  std::optional<Ints> sizes = constantInts(call, 1);
  if (!call.has(1) && whole.known()) {
    sizes = Ints(count, ceilDiv(whole.value(), count));
    sizes->back() = whole.value() - sizes->back() * (count - 1);
  }
  if (sizes) {
    const int64_t total = std::accumulate(sizes->begin(), sizes->end(), int64_t{0}, checkedAdd);
    if (std::ssize(*sizes) != count || (whole.known() && total != whole.value()))
      fail("it cannot split axis {} of {} into {} parts {}", axis, x.str(), count,
           listText(*sizes));
  }
  for (int64_t i = 0; i < count; ++i) (*parts[i].shape)[axis] = sizes ? Dim((*sizes)[i]) : Dim();
  return parts;
}

Tensors runSplit(const OpCall& call, const Types& out) {
  const Tensor& x = call.value(0);
  const int64_t axis = axisOf(call, x.rank());
  const int64_t stride = stridesOf(x.shape())[axis];
  kernels::OffsetTables tables = identityTables(x.shape());
  Tensors parts;
  int64_t first = 0;
  for (const TensorType& part : out) {
    tables[axis] = offsets(part.dim(axis).value(), stride, first * stride);
    parts.push_back(gathered(x, tables, part.dims()));
    first += part.dim(axis).value();
  }
  return parts;
}

Types inferGather(const OpCall& call) {
  const TensorType& x = call.type(0);
  if (!x.shape || !call.type(1).shape) return {{x.dtype}};
  Shape shape = *x.shape;
  const auto at = shape.erase(shape.begin() + axisOf(call, x.rank()));
  shape.insert(at, call.type(1).shape->begin(), call.type(1).shape->end());
  return {{x.dtype, shape}};
}

Tensors runGather(const OpCall& call, const Types& out) {
  const Tensor& x = call.value(0);
  const int64_t axis = axisOf(call, x.rank());
  const int64_t size = x.shape()[axis];
  const int64_t stride = stridesOf(x.shape())[axis];
  kernels::OffsetTables tables = identityTables(x.shape());
  tables[axis] = *constantInts(call, 1);
  for (int64_t& index : tables[axis]) {
    if (index < -size || index >= size) fail("index {} is outside an axis of {}", index, size);
    index = (index < 0 ? index + size : index) * stride;
  }
  return {gathered(x, tables, out[0].dims())};
}

Types inferExpand(const OpCall& call) {
  const TensorType& x = call.type(0);
  const auto target = symbolicInts(call, 1);
  if (!x.shape || !target) return {{x.dtype}};
  return {{x.dtype, broadcast(*x.shape, *target)}};
}

Types inferTile(const OpCall& call) {
  const TensorType& x = call.type(0);
  auto shape = symbolicInts(call, 1);
  if (!shape) return {{x.dtype}};
  if (x.shape && x.shape->size() != shape->size())
    fail("it has {} for {}", counted(shape->size(), "repeat"), x.str());
  for (int64_t i = 0; i < std::ssize(*shape); ++i)
    (*shape)[i] = dimProduct(Shape{x.dim(i), (*shape)[i]});
  return {{x.dtype, shape}};
}

Tensors runTile(const OpCall& call, const Types& out) {
  const Ints shape = out[0].dims();
  kernels::OffsetTables tables = identityTables(call.value(0).shape());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Ints& table = tables[axis];
    const size_t period = table.size();
    table.resize(shape[axis]);
    for (size_t i = period; i < table.size(); ++i) table[i] = table[i - period];
  }
  return {gathered(call.value(0), tables, shape)};
}

Types inferBlockMove(const OpCall& call, bool toDepth) {
  expectRank(call, 0, 4, "the input");
  const TensorType& x = call.type(0);
  const int64_t block = call.attrs.integer("blocksize");
  if (block < 1) fail("blocksize is {}, but must be positive", block);
  const auto scaled = [&](int64_t axis, int64_t factor, bool grows) -> Dim {
    const Dim dim = x.dim(axis);
    if (!dim.known()) return {};
    if (grows) return checkedMul(dim.value(), factor);
    if (dim.value() % factor != 0)
      fail("axis {} of {} is no multiple of {}", axis, x.str(), factor);
    return dim.value() / factor;
  };
  return {{x.dtype, Shape{x.dim(0), scaled(1, checkedMul(block, block), toDepth),
                          scaled(2, block, !toDepth), scaled(3, block, !toDepth)}}};
}

Tensors runSpaceToDepth(const OpCall& call, const Types& out) {
  const int64_t b = call.attrs.integer("blocksize");
  const Ints& in = call.value(0).shape();
  const Tensor blocks = call.value(0).reshaped({in[0], in[1], in[2] / b, b, in[3] / b, b});
  return {transposed(blocks, {0, 3, 5, 1, 2, 4}).reshaped(out[0].dims())};
}

Tensors runDepthToSpace(const OpCall& call, const Types& out) {
  const int64_t b = call.attrs.integer("blocksize");
  const Tensor& x = call.value(0);
  const Ints& in = x.shape();
  const int64_t channels = in[1] / b / b;
  const Tensor moved =
      call.attrs.text("mode") == "DCR"
          ? transposed(x.reshaped({in[0], b, b, channels, in[2], in[3]}), {0, 3, 4, 1, 5, 2})
          : transposed(x.reshaped({in[0], channels, b, b, in[2], in[3]}), {0, 1, 4, 2, 5, 3});
  return {moved.reshaped(out[0].dims())};
}

}  // namespace

void addMovement(OpRegistry& registry) {
  constexpr auto kIndex = OperandSpec::Index;
  registry.add({.name = "Transpose",
                .operands = {operand("x")},
                .attrs = {optionalAttr("perm", Ints())},
                .traits = OpDef::Moves,
                .complete = implyPermutation,
                .infer = inferTranspose,
                .run = [](const OpCall& call, const Types&) -> Tensors {
                  return {transposed(call.value(0), permutationOf(call))};
                }});
  registry.add({.name = "Concat",
                .operands = {variadicOperand("inputs")},
                .attrs = {requiredAttr("axis", int64_t{})},
                .traits = OpDef::Moves | OpDef::Local,
                .infer = inferConcat,
                .run = runConcat});
  registry.add({.name = "Split",
                .operands = {operand("x"), onceAttribute(13, optionalOperand("split", kIndex))},
                .attrs = {intAttr("axis", 0), optionalAttr("num_outputs", int64_t{}, 18)},
                .maxOutputs = SIZE_MAX,
                .traits = OpDef::Moves,
                .infer = inferSplit,
                .run = runSplit});
  registry.add({.name = "Gather",
                .operands = {operand("x"), operand("indices", kIndex)},
                .attrs = {intAttr("axis", 0)},
                .traits = OpDef::Moves,
                .infer = inferGather,
                .run = runGather});
  registry.add({.name = "Expand",
                .since = 8,
                .operands = {operand("x"), operand("shape", kIndex)},
                .traits = OpDef::Moves,
                .infer = inferExpand,
                .run = [](const OpCall& call, const Types& out) -> Tensors {
                  return {broadcastTo(call.value(0), out[0].dims())};
                }});
  registry.add({.name = "Tile",
                .operands = {operand("x"), operand("repeats", kIndex)},
                .traits = OpDef::Moves,
                .infer = inferTile,
                .run = runTile});
  registry.add({.name = "SpaceToDepth",
                .operands = {operand("x")},
                .attrs = {requiredAttr("blocksize", int64_t{})},
                .traits = OpDef::Moves,
                .infer = [](const OpCall& call) { return inferBlockMove(call, true); },
                .run = runSpaceToDepth});
  registry.add({.name = "DepthToSpace",
                .operands = {operand("x")},
                .attrs = {requiredAttr("blocksize", int64_t{}), textAttr("mode", "DCR", 11)},
                .traits = OpDef::Moves,
                .accepts =
                    [](const Attrs& attrs) {
                      return attrs.text("mode") == "DCR" || attrs.text("mode") == "CRD";
                    },
                .infer = [](const OpCall& call) { return inferBlockMove(call, false); },
                .run = runDepthToSpace});
}

}  // namespace ceras::ops
