// Operators that return their operand's bytes, under the same shape or another.
#include <algorithm>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

/// What a -1 among the `target` dimensions stands for. Symbols on both sides cancel.
Dim remainingDim(const Shape& source, const Shape& target) {
  Shape symbols;
  int64_t have = 1;
  int64_t taken = 1;
  for (const Dim& dim : source) {
    if (dim.known()) {
      have = checkedMul(have, dim.value());
    } else {
      symbols.push_back(dim);
    }
  }
  for (const Dim& dim : target) {
    if (dim.known()) {
      taken = checkedMul(taken, dim.is(-1) ? 1 : dim.value());
      continue;
    }
    const auto same =
        std::find_if(symbols.begin(), symbols.end(), [&](const Dim& d) { return d.sameAs(dim); });
    if (same == symbols.end()) return {};
    symbols.erase(same);
  }
  if (taken == 0 || have % taken != 0) {
    if (!symbols.empty()) return {};
    fail("cannot reshape [{}] to [{}]", shapeText(source, ", "), shapeText(target, ", "));
  }
  symbols.emplace_back(have / taken);
  return dimProduct(symbols);
}

Types inferReshape(const OpCall& call) {
  const TensorType& x = call.type(0);
  expectRank(call, 1, 1, "the shape");
  auto target = symbolicInts(call, 1);
  if (!target) return {{x.dtype}};
  Dim* open = nullptr;
  for (int64_t i = 0; i < std::ssize(*target); ++i) {
    Dim& dim = (*target)[i];
    if (dim.value() < -1 || (dim.is(-1) && open))
      fail("[{}] is not a valid shape to reshape to", shapeText(*target, ", "));
    if (dim.is(-1)) open = &dim;
    if (dim.is(0) && call.attrs.integer("allowzero") == 0) {
      if (x.shape && i >= x.rank()) fail("a 0 copies axis {}, which {} lacks", i, x.str());
      dim = x.dim(i);
    }
  }
  if (open) *open = x.shape ? remainingDim(*x.shape, *target) : Dim();
  const TensorType y{x.dtype, target};
  if (x.isStatic() && y.isStatic() && product(x.dims()) != product(y.dims()))
    fail("cannot reshape {} to [{}]", x.str(), shapeText(*target, ", "));
  return {y};
}

Types inferFlatten(const OpCall& call) {
  const TensorType& x = call.type(0);
  if (!x.shape) return {{x.dtype, Shape(2)}};
  int64_t axis = call.attrs.integer("axis");
  if (axis != x.rank()) axis = normalizeAxis(axis, x.rank());
  const std::span<const Dim> dims = *x.shape;
  return {{x.dtype, Shape{dimProduct(dims.first(axis)), dimProduct(dims.subspan(axis))}}};
}

Types inferSqueeze(const OpCall& call) {
  const TensorType& x = call.type(0);
  const auto listed = call.has(1) ? constantInts(call, 1) : Ints();
  if (!x.shape || !listed || (listed->empty() && !x.isStatic())) return {{x.dtype}};
  const Ints axes = normalizeAxes(*listed, x.rank());
  Shape shape;
  for (int64_t i = 0; i < x.rank(); ++i) {
    if (axes.empty() ? !x.dim(i).is(1) : !contains(axes, i)) {
      shape.push_back(x.dim(i));
    } else if (x.dim(i).known() && !x.dim(i).is(1)) {
      fail("axis {} of {} is not 1, so it cannot be squeezed", i, x.str());
    }
  }
  return {{x.dtype, shape}};
}

Types inferUnsqueeze(const OpCall& call) {
  const TensorType& x = call.type(0);
  const auto listed = constantInts(call, 1);
  if (!x.shape || !listed) return {{x.dtype}};
  if (std::ssize(*listed) > kMaxRank) fail("it adds more than {} axes", kMaxRank);
  Ints axes = normalizeAxes(*listed, x.rank() + std::ssize(*listed));
  std::sort(axes.begin(), axes.end());
  Shape shape = *x.shape;
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {{x.dtype, shape}};
}

Arrays lowerView(const CallSite& site) {
  const bool changes = site.operands[0].shape != site.shape();
  refuseToFoldIf(changes && site.call.has(1) && site.operands[1].size() == 0 &&
                     !site.call.attrs.has("allowzero"),
                 site.call, "an empty list of axes");
  return site.finish(site.operands[0]);
}

OpDef defineView(std::string name, Types (*infer)(const OpCall&), std::vector<OperandSpec> operands,
                 std::vector<AttrSpec> attrs = {}) {
  operands.insert(operands.begin(), operand("x"));
  return {.name = std::move(name),
          .operands = std::move(operands),
          .attrs = std::move(attrs),
          .traits = OpDef::View | OpDef::Moves,
          .infer = infer,
          .run = Lowered{lowerView}};
}

OpDef defineDropout() {
  return {.name = "Dropout",
          .operands = {operand("x"), onceAttribute(12, optionalOperand("ratio")),
                       optionalOperand("training_mode")},
          .attrs = {optionalAttr("seed", int64_t{}, 12)},
          .maxOutputs = 2,
          .traits = OpDef::Local | OpDef::Pinned | OpDef::Homogeneous,
          // The mask changed its dtype in opset 10, and runtimes disagree on what it holds.
          .infer = [](const OpCall& call) -> Types {
            return {likeFirstOperand(call)[0], {DType::Unknown, call.type(0).shape}};
          },
          .run = Lowered{[](const CallSite& site) -> Arrays {
            if (site.call.has(2) && !allEqual(constantInts(site.call, 2).value_or(Ints{1}), 0))
              fail<Unsupported>("it is random in training mode");
            return {site.operands[0]};
          }},
          .routes = axesOfEqualSize};
}

}  // namespace

void addReshapes(OpRegistry& registry) {
  constexpr auto kIndex = OperandSpec::Index;
  OpDef identity = defineView("Identity", likeFirstOperand, {});
  identity.traits |= OpDef::Elementwise | OpDef::Alias;
  registry.add(identity);
  registry.add(defineView("Reshape", inferReshape, {onceAttribute(5, operand("shape", kIndex))},
                          {intAttr("allowzero", 0, 14)}));
  registry.add(defineView("Flatten", inferFlatten, {}, {intAttr("axis", 1)}));
  registry.add(
      defineView("Squeeze", inferSqueeze, {onceAttribute(13, optionalOperand("axes", kIndex))}));
  registry.add(
      defineView("Unsqueeze", inferUnsqueeze, {onceAttribute(13, operand("axes", kIndex))}));
  registry.add(defineDropout());
}

}  // namespace ceras::ops
