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

Arrays lowerConcat(const CallSite& site) {
  const int64_t axis = axisOf(site.call, site.results[0].rank());
  std::vector<plan::Builder::Piece> pieces;
  Ints at(site.results[0].rank(), 0);
  for (const Array& part : site.operands) {
    pieces.push_back({part, at});
    at[axis] += part.shape[axis];
  }
  return {site.build.assemble(site.shape(), pieces)};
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

Arrays lowerSplit(const CallSite& site) {
  const Array& x = site.operands[0];
  const int64_t axis = axisOf(site.call, x.rank());
  Arrays parts;
  int64_t first = 0;
  for (const TensorType& part : site.results) {
    parts.push_back(x.sliced(axis, first, part.dim(axis).value()));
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

Arrays lowerGather(const CallSite& site) {
  const Array& x = site.operands[0];
  const int64_t axis = axisOf(site.call, x.rank());
  const int64_t size = x.shape[axis];
  const Ints known = constantInts(site.call, 1).value_or(Ints());
  for (const int64_t index : known) {
    if (index < -size || index >= size) fail("index {} is outside an axis of {}", index, size);
  }
  if (known.size() == 1) return site.finish(x.sliced(axis, (known[0] + size) % size, 1));
  return site.finish(site.build.take(x, axis, site.operand(1, DType::Int64)));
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

Arrays lowerTile(const CallSite& site) {
  const Array& x = site.operands[0];
  Array repeated{x.buffer, {}, {}, x.offset};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    repeated.shape.insert(repeated.shape.end(),
                          {site.results[0].dim(axis).value() / x.shape[axis], x.shape[axis]});
    repeated.strides.insert(repeated.strides.end(), {0, x.strides[axis]});
  }
  return site.finish(repeated);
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

bool hasBlockOrder(const Attrs& attrs) {
  return attrs.text("mode") == "DCR" || attrs.text("mode") == "CRD";
}

Arrays lowerSpaceToDepth(const CallSite& site) {
  const int64_t b = site.call.attrs.integer("blocksize");
  const Array& x = site.operands[0];
  const Ints& in = x.shape;
  return site.finish(site.build.reshape(x, {in[0], in[1], in[2] / b, b, in[3] / b, b})
                         .transposed(site.call.attrs.text("mode") == "DCR"
                                         ? Ints{0, 3, 5, 1, 2, 4}
                                         : Ints{0, 1, 3, 5, 2, 4}));
}

Arrays lowerDepthToSpace(const CallSite& site) {
  const int64_t b = site.call.attrs.integer("blocksize");
  const Array& x = site.operands[0];
  const Ints& in = x.shape;
  const int64_t channels = in[1] / b / b;
  return site.finish(site.call.attrs.text("mode") == "DCR"
                         ? site.build.reshape(x, {in[0], b, b, channels, in[2], in[3]})
                               .transposed({0, 3, 4, 1, 5, 2})
                         : site.build.reshape(x, {in[0], channels, b, b, in[2], in[3]})
                               .transposed({0, 1, 4, 2, 5, 3}));
}

AxisRoutes transposeRoutes(const OpCall& call, const Types& /*results*/) {
  AxisRoutes routes;
  for (const int64_t axis : call.type(0).shape ? permutationOf(call) : Ints())
    routes.push_back({0, axis, 0, std::ssize(routes)});
  return routes;
}

/// The axes before the one that it picks from stay, and those after it move by the indices' rank.
AxisRoutes gatherRoutes(const OpCall& call, const Types& results) {
  AxisRoutes routes = axesBeforeOne(call, results);
  const int64_t rank = results[0].shape ? call.type(0).rank() : 0;
  for (int64_t axis = std::ssize(routes) + 1; axis < rank; ++axis)
    routes.push_back({0, axis, 0, axis + results[0].rank() - rank});
  return routes;
}

/// Of a Concat, or with `splits` of a Split. The parts have no route along the axis unless all
/// their sizes are known.
AxisRoutes partRoutes(const OpCall& call, const Types& results, bool splits) {
  const TensorType& whole = splits ? call.type(0) : results[0];
  if (!whole.shape) return {};
  const int64_t along = normalizeAxis(call.attrs.integer("axis"), whole.rank());
  AxisRoutes routes;
  int64_t offset = 0;
  bool known = true;
  for (size_t i = 0; i < (splits ? results.size() : call.operands.size()); ++i) {
    const Dim size = (splits ? results[i] : call.type(i)).dim(along);
    known = known && size.known();
    for (int64_t axis = 0; axis < whole.rank(); ++axis) {
      AxisRoute& route = routes.emplace_back(AxisRoute{splits ? 0 : i, axis, splits ? i : 0, axis});
      if (axis == along) route.part = {size.value(), splits ? offset : 0, 1, splits ? 0 : offset};
    }
    offset += size.value();
  }
  if (!known) std::erase_if(routes, [](const AxisRoute& route) { return route.part.has_value(); });
  return routes;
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
                .run = Lowered{[](const CallSite& site) -> Arrays {
                  return {site.operands[0].transposed(permutationOf(site.call))};
                }},
                .routes = transposeRoutes});
  registry.add({.name = "Concat",
                .operands = {variadicOperand("inputs")},
                .attrs = {requiredAttr("axis", int64_t{})},
                .traits = OpDef::Moves | OpDef::Local,
                .infer = inferConcat,
                .run = Lowered{lowerConcat},
                .routes = [](const OpCall& call, const Types& results) {
                  return partRoutes(call, results, false);
                }});
  registry.add({.name = "Split",
                .operands = {operand("x"), onceAttribute(13, optionalOperand("split", kIndex))},
                .attrs = {intAttr("axis", 0), optionalAttr("num_outputs", int64_t{}, 18)},
                .maxOutputs = SIZE_MAX,
                .traits = OpDef::Moves,
                .infer = inferSplit,
                .run = Lowered{lowerSplit},
                .routes = [](const OpCall& call, const Types& results) {
                  return partRoutes(call, results, true);
                }});
  registry.add({.name = "Gather",
                .operands = {operand("x"), operand("indices", kIndex)},
                .attrs = {intAttr("axis", 0)},
                .traits = OpDef::Moves,
                .infer = inferGather,
                .run = Lowered{lowerGather},
                .routes = gatherRoutes});
  registry.add({.name = "Expand",
                .since = 8,
                .operands = {operand("x"), operand("shape", kIndex)},
                .traits = OpDef::Moves,
                .infer = inferExpand,
                .run = Lowered{[](const CallSite& site) -> Arrays {
                  return {site.operands[0].expanded(site.shape())};
                }},
                .routes = axesOfEqualSize});
  registry.add({.name = "Tile",
                .operands = {operand("x"), operand("repeats", kIndex)},
                .traits = OpDef::Moves,
                .infer = inferTile,
                .run = Lowered{lowerTile},
                .routes = axesOfEqualSize});
  registry.add({.name = "SpaceToDepth",
                .operands = {operand("x")},
                .attrs = {requiredAttr("blocksize", int64_t{}), textAttr("mode", "DCR", 28)},
                .traits = OpDef::Moves,
                .accepts = hasBlockOrder,
                .infer = [](const OpCall& call) { return inferBlockMove(call, true); },
                .run = Lowered{lowerSpaceToDepth},
                .routes = batchAxis});
  registry.add({.name = "DepthToSpace",
                .operands = {operand("x")},
                .attrs = {requiredAttr("blocksize", int64_t{}), textAttr("mode", "DCR", 11)},
                .traits = OpDef::Moves,
                .accepts = hasBlockOrder,
                .infer = [](const OpCall& call) { return inferBlockMove(call, false); },
                .run = Lowered{lowerDepthToSpace},
                .routes = batchAxis});
}

}  // namespace ceras::ops
