// Element-wise operators with several operands, which broadcast as in NumPy.
#include <algorithm>
#include <cmath>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

using kernels::Binary;

/// Folds the operands from left to right.
Array foldOperands(const CallSite& site, Binary::Operation operation) {
  const DType dtype = site.build.exactType(site.operands[0].dtype());
  Array y = site.operand(0, dtype);
  for (size_t i = 1; i < site.operands.size(); ++i)
    y = site.build.binary(operation, y, site.operand(i, dtype));
  return y;
}

TensorType broadcastOperands(const OpCall& call, DType dtype) {
  Shape shape;
  for (const Operand& operand : call.operands) {
    if (!operand.type.shape) return {dtype};
    shape = broadcast(shape, *operand.type.shape);
  }
  return {dtype, std::move(shape)};
}

Types inferArithmetic(const OpCall& call) {
  const DType first = call.type(0).dtype;
  const DType last = call.operands.back().type.dtype;
  return {broadcastOperands(call, first == DType::Unknown ? last : first)};
}

/// What an operator makes of one element of each operand, where shapes are being computed with.
using SymbolicRule = std::function<Dim(const std::vector<Dim>&)>;

Types withContents(const OpCall& call, TensorType out, const SymbolicRule& rule) {
  const bool symbolic = std::any_of(call.operands.begin(), call.operands.end(),
                                    [](const Operand& operand) { return operand.type.contents; });
  if (!rule || !symbolic || !out.isStatic()) return {out};
  std::vector<std::vector<Dim>> operands;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    auto elements = symbolicInts(call, i);
    if (!elements) return {out};
    operands.push_back(std::move(*elements));
  }
  out.contents.emplace();
  for (int64_t i = 0; i < product(out.dims()); ++i) {
    std::vector<Dim> elements;
    elements.reserve(operands.size());
    for (const auto& operand : operands) elements.push_back(operand[i % operand.size()]);
    out.contents->push_back(rule(elements));
  }
  return {out};
}

OpDef defineBinary(std::string name, unsigned traits, Binary::Operation operation,
                   int since = kFirstOpset) {
  return {.name = std::move(name),
          .since = since,
          .operands = {operand("a"), operand("b", OperandSpec::Same)},
          .traits = OpDef::Elementwise | traits,
          .infer = inferArithmetic,
          .run = Lowered{[operation](const CallSite& site) {
            return site.finish(foldOperands(site, operation));
          }}};
}

/// `neutral` as the second operand, or as either if the operator commutes, changes nothing.
OpDef defineArithmetic(std::string name, unsigned traits, Binary::Operation operation) {
  OpDef op = defineBinary(std::move(name), traits, operation);
  op.affine = [operation](size_t operand, double other) -> std::optional<AffineMap> {
    if (operation == Binary::Add) return AffineMap{1, other};
    if (operation == Binary::Sub) return operand == 0 ? AffineMap{1, -other} : AffineMap{-1, other};
    if (operation == Binary::Mul) return AffineMap{other};
    return operand == 0 ? std::optional(AffineMap{1 / other}) : std::nullopt;
  };
  const int64_t neutral = op.has(OpDef::Sums) ? 0 : 1;
  const bool commutes = op.has(OpDef::Commutative);
  op.infer = [=](const OpCall& call) {
    return withContents(call, inferArithmetic(call)[0], [=](const std::vector<Dim>& in) -> Dim {
      if (in[1].is(neutral)) return in[0];
      if (in[0].is(neutral) && commutes) return in[1];
      if (!in[0].known() || !in[1].known() || (in[1].is(0) && !commutes)) return {};
      plan::Builder build;
      const Array result = build.binary(operation, Array::of(Tensor::ofInts({in[0].value()})),
                                        Array::of(Tensor::ofInts({in[1].value()})));
      return build.tensor(result).values<int64_t>()[0];
    });
  };
  return op;
}

OpDef defineVariadic(std::string name, Binary::Operation operation, unsigned traits = 0) {
  OpDef op =
      defineBinary(std::move(name), OpDef::Commutative | OpDef::Homogeneous | traits, operation);
  op.operands = {variadicOperand("inputs")};
  return op;
}

OpDef definePredicate(std::string name, Binary::Operation operation, int since = kFirstOpset,
                      const SymbolicRule& rule = {}) {
  OpDef op = defineBinary(std::move(name), 0, operation, since);
  op.infer = [rule](const OpCall& call) {
    return withContents(call, broadcastOperands(call, DType::Bool), rule);
  };
  return op;
}

/// A symbol is a dimension, so it is never the -1 that exporters compare shapes with.
Dim symbolicEqual(const std::vector<Dim>& in) {
  if (in[0].sameAs(in[1])) return 1;
  if (in[0].known() && in[1].known()) return 0;
  const auto apart = [](const Dim& a, const Dim& b) { return a.isSymbol() && b.value() < 0; };
  return apart(in[0], in[1]) || apart(in[1], in[0]) ? Dim(0) : Dim();
}

/// The comparison with its operands the other way round.
OpDef mirrored(OpDef op) {
  op.run = Lowered{[lower = op.run.target<Lowered>()->lower](const CallSite& site) {
    return lower({site.build, site.call, {site.operands[1], site.operands[0]}, site.results});
  }};
  return op;
}

OpDef defineMod() {
  OpDef op = defineBinary("Mod", 0, Binary::Mod, 10);
  op.attrs = {intAttr("fmod", 0)};
  op.run = Lowered{[](const CallSite& site) {
    return site.finish(
        foldOperands(site, site.call.attrs.integer("fmod") == 0 ? Binary::Mod : Binary::Rem));
  }};
  return op;
}

Arrays lowerPow(const CallSite& site) {
  const DType base = site.results[0].dtype;
  const DType dtype = isFloat(base) ? site.build.floatType(base) : DType::Float64;
  const Array y = site.build.binary(Binary::Pow, site.operand(0, dtype), site.operand(1, dtype));
  if (!isFloat(base) && y.isConstant()) {
    for (const double power : site.build.tensor(y).values<double>()) {
      if (!(std::abs(power) < 0x1p53))
        fail<Unsupported>("there is no kernel for integer powers above 2^53");
    }
    if (site.call.portable) expectInRange(site.build.tensor(y), base);
  }
  return site.finish(y);
}

OpDef definePow() {
  return {.name = "Pow",
          .operands = {operand("a"), operand("b")},
          .traits = OpDef::Elementwise | OpDef::Transcendental,
          .infer = [](const OpCall& call) -> Types {
            return {broadcastOperands(call, call.type(0).dtype)};
          },
          .run = Lowered{lowerPow}};
}

OpDef defineMean() {
  OpDef op = defineVariadic("Mean", Binary::Add);
  op.run = Lowered{[](const CallSite& site) {
    const Array sum = foldOperands(site, Binary::Add);
    const Array count = Array::scalar(sum.dtype(), static_cast<double>(site.operands.size()));
    return site.finish(site.build.binary(Binary::Div, sum, count));
  }};
  return op;
}

Types inferWhere(const OpCall& call) {
  if (contradicts({call.type(1).dtype}, {call.type(2).dtype}))
    fail("its choices are {} and {}", call.type(1).str(), call.type(2).str());
  return withContents(call, broadcastOperands(call, call.type(1).dtype),
                      [](const std::vector<Dim>& in) {
                        return !in[0].known() ? Dim() : in[0].is(0) ? in[2] : in[1];
                      });
}

Arrays lowerWhere(const CallSite& site) {
  return {site.build.choose(site.operands[0], site.operands[1], site.operands[2])};
}

}  // namespace

void addBinary(OpRegistry& registry) {
  constexpr unsigned kSums = OpDef::Sums | OpDef::Homogeneous;
  registry.add(defineArithmetic("Add", OpDef::Commutative | kSums, Binary::Add));
  registry.add(defineArithmetic("Sub", kSums, Binary::Sub));
  registry.add(defineArithmetic("Mul", OpDef::Commutative | OpDef::Multiplies, Binary::Mul));
  registry.add(defineArithmetic("Div", 0, Binary::Div));
  OpDef sloped = defineBinary("PRelu", OpDef::Homogeneous, Binary::PRelu);
  sloped.operands[1].role = OperandSpec::Parameter;
  registry.add(sloped);
  registry.add(defineMod());
  registry.add(definePow());
  registry.add(defineVariadic("Sum", Binary::Add, OpDef::Sums));
  registry.add(defineVariadic("Max", Binary::Max));
  registry.add(defineVariadic("Min", Binary::Min));
  registry.add(defineMean());
  registry.add(definePredicate("Equal", Binary::Equal, kFirstOpset, symbolicEqual));
  registry.add(definePredicate("Less", Binary::Less));
  registry.add(mirrored(definePredicate("Greater", Binary::Less)));
  registry.add(definePredicate("LessOrEqual", Binary::LessOrEqual, 12));
  registry.add(mirrored(definePredicate("GreaterOrEqual", Binary::LessOrEqual, 12)));
  registry.add(definePredicate("And", Binary::Mul));
  registry.add(definePredicate("Or", Binary::Add));
  registry.add(definePredicate("Xor", Binary::NotEqual));
  registry.add({.name = "Where",
                .since = 9,
                .operands = {operand("condition"), operand("a"), operand("b")},
                .traits = OpDef::Elementwise,
                .infer = inferWhere,
                .run = Lowered{lowerWhere}});
}

}  // namespace ceras::ops
