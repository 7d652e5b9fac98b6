// Operators that make tensors from attributes or shapes, and casts.
#include <algorithm>
#include <cmath>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

Tensor constantValue(const Attrs& attrs) {
  const AttrValue& value = attrs.begin()->value;
  if (const auto* number = std::get_if<float>(&value)) return Tensor::of<float>({}, {*number});
  if (const auto* number = std::get_if<int64_t>(&value)) return Tensor::of<int64_t>({}, {*number});
  if (const auto* list = std::get_if<Ints>(&value)) return Tensor::ofInts(*list);
  if (const auto* list = std::get_if<std::vector<float>>(&value))
    return Tensor::of({std::ssize(*list)}, *list);
  return attrs.tensor("value");
}

Types inferShape(const OpCall& call) {
  const TensorType& x = call.type(0);
  if (!x.shape) return {{DType::Int64, Shape(1)}};
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const int64_t first = bound(call.attrs.integer("start"));
  const int64_t last =
      std::max(first, call.attrs.has("end") ? bound(call.attrs.integer("end")) : x.rank());
  return {{DType::Int64, Shape{last - first},
           Shape(x.shape->begin() + first, x.shape->begin() + last)}};
}

Types inferSize(const OpCall& call) {
  const TensorType& x = call.type(0);
  return {{DType::Int64, Shape(), Shape{x.shape ? dimProduct(*x.shape) : Dim()}}};
}

/// The shape rule has already found the elements.
Tensors runFromContents(const OpCall& /*call*/, const Types& out) {
  return {Tensor::of(out[0].dims(), TensorType{DType::Int64, out[0].contents}.dims())};
}

Tensor fillValue(const OpCall& call) {
  const Tensor value =
      call.attrs.has("value") ? call.attrs.tensor("value") : Tensor::scalar(DType::Float32, 0);
  if (value.size() != 1) fail("value must be one number, but is {}", value.type().str());
  return value.reshaped({});
}

Types inferRange(const OpCall& call) {
  const DType dtype = call.type(0).dtype;
  for (const Operand& operand : call.operands) {
    if (operand.type.isStatic() && product(operand.type.dims()) != 1)
      fail("each input must be one number, but one is {}", operand.type.str());
  }
  const auto number = [&](size_t i) { return call.value(i).values<double>()[0]; };
  if (!call.value(0) || !call.value(2)) return {{dtype, Shape(1)}};
  if (!call.value(1)) {
    const auto& limit = call.type(1).contents;
    const bool counts = limit && number(0) == 0 && number(2) == 1 && limit->at(0).isSymbol();
    return {{dtype, Shape{counts ? limit->at(0) : Dim()}}};
  }
  const DType stash = isFloat(dtype) && bitsOf(dtype) <= 32 ? DType::Float32 : DType::Float64;
  const double distance = Tensor::scalar(stash, number(1) - number(0)).values<double>()[0];
  const double count = std::ceil(distance / number(2));
  if (!(count <= static_cast<double>(kMaxDim)) || number(2) == 0) fail("the range is endless");
  return {{dtype, Shape{static_cast<int64_t>(std::max(count, 0.0))}}};
}

Tensors runRange(const OpCall& call, const Types& out) {
  const double start = call.value(0).values<double>()[0];
  const double delta = call.value(2).values<double>()[0];
  if (!isFloat(out[0].dtype) &&
      std::abs(start) + std::abs(call.value(1).values<double>()[0]) > 0x1p53)
    fail<Unsupported>("there is no kernel for integers this large");
  Tensor y = Tensor::allocate(DType::Float64, out[0].dims());
  for (int64_t i = 0; i < y.size(); ++i)
    y.mutableData<double>()[i] = start + static_cast<double>(i) * delta;
  return {y.as(out[0].dtype)};
}

Arrays lowerCast(const CallSite& site) {
  const DType from = site.operands[0].dtype();
  const DType to = site.results[0].dtype;
  if (to == DType::BFloat16 && !castIsLossless(from, to))
    fail<Unsupported>("runtimes disagree on whether a cast to bfloat16 rounds or truncates");
  const Array y = site.operand(0, to);
  if (site.call.portable && isFloat(from) && isInteger(to)) expectInRange(site.call.value(0), to);
  return {y};
}

OpDef defineCast(bool like) {
  OpDef op{.name = like ? "CastLike" : "Cast",
           .since = like ? 15 : kFirstOpset,
           .operands = {operand("x")},
           .attrs = {intAttr("saturate", 1, 19), textAttr("round_mode", "up", 24)},
           .traits = OpDef::Converts | (like ? 0U : OpDef::Elementwise),
           .infer = [like](const OpCall& call) -> Types {
             const DType to =
                 like ? call.type(1).dtype : static_cast<DType>(call.attrs.integer("to"));
             const bool index = to == DType::Int64 || to == DType::Int32;
             return {{to, call.type(0).shape, index ? call.type(0).contents : std::nullopt}};
           },
           .run = Lowered{lowerCast},
           .routes = axesOfEqualSize};
  if (like) {
    op.operands.push_back(operand("like", OperandSpec::TypeOnly));
  } else {
    op.attrs.push_back(requiredAttr("to", int64_t{}));
  }
  return op;
}

}  // namespace

void addConstants(OpRegistry& registry) {
  registry.add(
      {.name = "Constant",
       .attrs = {optionalAttr("value", Tensor()), optionalAttr("value_float", float{}, 12),
                 optionalAttr("value_floats", std::vector<float>(), 12),
                 optionalAttr("value_int", int64_t{}, 12), optionalAttr("value_ints", Ints(), 12)},
       .traits = OpDef::View,
       .accepts = [](const Attrs& attrs) { return attrs.end() - attrs.begin() == 1; },
       .infer = [](const OpCall& call) -> Types { return {constantValue(call.attrs).type()}; },
       .run = [](const OpCall& call, const Types&) -> Tensors {
         return {constantValue(call.attrs)};
       }});
  registry.add({.name = "ConstantOfShape",
                .since = 9,
                .operands = {operand("shape", OperandSpec::Index)},
                .attrs = {optionalAttr("value", Tensor())},
                .infer = [](const OpCall& call) -> Types {
                  return {{fillValue(call).dtype(), symbolicInts(call, 0)}};
                },
                .run = [](const OpCall& call, const Types& out) -> Tensors {
                  return {broadcastTo(fillValue(call), out[0].dims())};
                }});
  registry.add({.name = "Shape",
                .operands = {operand("x")},
                .attrs = {intAttr("start", 0, 15), optionalAttr("end", int64_t{}, 15)},
                .traits = OpDef::ShapeOnly,
                .infer = inferShape,
                .run = runFromContents});
  registry.add({.name = "Size",
                .operands = {operand("x")},
                .traits = OpDef::ShapeOnly,
                .infer = inferSize,
                .run = runFromContents});
  registry.add({.name = "Range",
                .since = 11,
                .operands = {operand("start"), operand("limit", OperandSpec::Same),
                             operand("delta", OperandSpec::Same)},
                .attrs = {intAttr("stash_type", 1, 27)},
                // With another one, the result depends on the order of the additions.
                .accepts = [](const Attrs& attrs) { return attrs.integer("stash_type") == 1; },
                .infer = inferRange,
                .run = runRange});
  registry.add(defineCast(false));
  registry.add(defineCast(true));
}

}  // namespace ceras::ops
