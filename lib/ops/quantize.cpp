// QuantizeLinear:   y = saturate(round(x / scale) + zero_point)
// DequantizeLinear: y = (x - zero_point) * scale
// Both are pinned: runtimes find quantized layers by the pairs around them.
#include <cmath>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

Types inferQuantization(const OpCall& call, bool quantizes) {
  auto dtype = static_cast<DType>(call.attrs.integer("output_dtype"));
  if (dtype == DType::Unknown)
    dtype = !quantizes ? call.type(1).dtype : call.has(2) ? call.type(2).dtype : DType::UInt8;
  return {{dtype, call.type(0).shape}};
}

/// A scale or zero point, one for each element of x.
Tensor perElement(const OpCall& call, size_t index) {
  const Ints& shape = call.value(0).shape();
  const Tensor parameter =
      call.has(index) ? load<double>(call, index) : Tensor::scalar(DType::Float64, 0);
  Ints aligned(shape.size(), 1);
  if (parameter.size() != 1) {
    const int64_t axis = normalizeAxis(call.attrs.integer("axis"), std::ssize(shape));
    aligned[axis] = shape[axis];
  }
  return broadcastTo(parameter.reshaped(aligned), shape);
}

Tensors runQuantization(const OpCall& call, const Types& out, bool quantizes) {
  if (call.attrs.integer("block_size") != 0) fail<Unsupported>("there is no kernel for blocks");
  const Tensor x = load<double>(call, 0);
  const Tensor scale = perElement(call, 1);
  const Tensor zero = perElement(call, 2);
  Tensor y = Tensor::allocate(DType::Float64, x.shape());
  for (int64_t i = 0; i < y.size(); ++i) {
    const double v = x.data<double>()[i];
    const double s = scale.data<double>()[i];
    const double z = zero.data<double>()[i];
    y.mutableData<double>()[i] =
        quantizes ? std::nearbyint(static_cast<float>(v / s)) + z : (v - z) * s;
  }
  return {y.as(out[0].dtype)};
}

OpDef defineQuantization(bool quantizes) {
  OpDef op{.name = quantizes ? "QuantizeLinear" : "DequantizeLinear",
           .since = 10,
           .operands = {operand("x"), operand("scale"), optionalOperand("zero_point")},
           .attrs = {intAttr("axis", 1, 13), intAttr("block_size", 0, 21),
                     intAttr("output_dtype", 0, quantizes ? 21 : 23)},
           .traits = OpDef::Pinned,
           .infer = [=](const OpCall& call) { return inferQuantization(call, quantizes); },
           .run = [=](const OpCall& call,
                      const Types& out) { return runQuantization(call, out, quantizes); }};
  if (quantizes) op.attrs.push_back(intAttr("saturate", 1, 19));
  return op;
}

}  // namespace

void addQuantization(OpRegistry& registry) {
  registry.add(defineQuantization(true));
  registry.add(defineQuantization(false));
}

}  // namespace ceras::ops
