// QuantizeLinear:   y = saturate(round(x / scale) + zero_point)
// DequantizeLinear: y = (x - zero_point) * scale
// Both are pinned: runtimes find quantized layers by the pairs around them.

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

Types inferQuantization(const OpCall& call, bool quantizes) {
  auto dtype = static_cast<DType>(call.attrs.integer("output_dtype"));
  if (dtype == DType::Unknown)
    dtype = !quantizes ? call.type(1).dtype : call.has(2) ? call.type(2).dtype : DType::UInt8;
  return {{dtype, call.type(0).shape}};
}

/// A scale or zero point, shaped to broadcast against x.
Array quantizationParameter(const Site& site, size_t index, DType dtype) {
  const Array& x = site.operands[0];
  const Array parameter =
      site.operand(index) ? site.operand(index, dtype) : Array::scalar(dtype, 0);
  Ints aligned(x.rank(), 1);
  if (parameter.size() != 1) {
    const int64_t axis = normalizeAxis(site.call.attrs.integer("axis"), x.rank());
    aligned[axis] = x.shape[axis];
  }
  return site.build.reshape(parameter, aligned);
}

Arrays lowerQuantization(const Site& site, bool quantizes) {
  using kernels::Binary;
  plan::Builder& build = site.build;
  if (site.call.attrs.integer("block_size") != 0)
    fail<Unsupported>("there is no kernel for blocks");
  const DType dtype = build.floatType(site.operands[1].dtype());
  const Array x = site.operand(0, dtype);
  const Array scale = quantizationParameter(site, 1, dtype);
  const Array zero = quantizationParameter(site, 2, quantizes ? DType::Float32 : dtype);
  if (!quantizes)
    return site.finish(build.binary(Binary::Mul, build.binary(Binary::Sub, x, zero), scale));
  const Array steps = build.cast(build.binary(Binary::Div, x, scale), DType::Float32);
  return site.finish(build.binary(Binary::Add, build.unary(kernels::Unary::Round, steps), zero));
}

OpDef defineQuantization(bool quantizes) {
  OpDef op{.name = quantizes ? "QuantizeLinear" : "DequantizeLinear",
           .since = 10,
           .operands = {operand("x"), operand("scale"), optionalOperand("zero_point")},
           .attrs = {intAttr("axis", 1, 13), intAttr("block_size", 0, 21),
                     intAttr("output_dtype", 0, quantizes ? 21 : 23)},
           .traits = OpDef::Pinned,
           .infer = [=](const OpCall& call) { return inferQuantization(call, quantizes); },
           .run = Lowered{[=](const Site& site) { return lowerQuantization(site, quantizes); }}};
  if (quantizes) op.attrs.push_back(intAttr("saturate", 1, 19));
  return op;
}

}  // namespace

void addQuantization(OpRegistry& registry) {
  registry.add(defineQuantization(true));
  registry.add(defineQuantization(false));
}

}  // namespace ceras::ops
