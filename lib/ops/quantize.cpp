// QuantizeLinear:   y = saturate(round(x / scale) + zero_point)
// DequantizeLinear: y = (x - zero_point) * scale
// Both are pinned: runtimes find quantized layers by the pairs around them.

#include <cmath>

#include "ir/dtype.hpp"
#include "ops/common.hpp"
#include "ops/quantized.hpp"

namespace ceras::ops {
namespace {

Types inferQuantization(const OpCall& call, bool quantizes) {
  auto dtype = static_cast<DType>(call.attrs.integer("output_dtype"));
  if (dtype == DType::Unknown)
    dtype = !quantizes ? call.type(1).dtype : call.has(2) ? call.type(2).dtype : DType::UInt8;
  for (size_t i = 1; i < call.operands.size() && call.attrs.integer("block_size") == 0; ++i) {
    const TensorType& x = call.type(0);
    if (x.shape && call.type(i).rank() == 1 && call.type(i).dim(0).value() > 1) {
      unify(x.dim(normalizeAxis(call.attrs.integer("axis"), x.rank())), call.type(i).dim(0),
            "the axis and its scales or zero points");
    }
  }
  return {{dtype, call.type(0).shape}};
}

/// Stored 4-bit integers as int8; any other array as it is.
Array withoutNibbles(const Array& x) {
  if (!x || !x.isConstant() || (x.dtype() != kUInt4 && x.dtype() != kInt4)) return x;
  Tensor bytes = Tensor::allocate(DType::Int8, x.shape);
  for (int64_t i = 0; i < x.size(); ++i) {
    const int nibble = std::to_integer<int>(x.buffer->elements.bytes()[i / 2] >> (i % 2 * 4)) & 15;
    bytes.mutableData<int8_t>()[i] =
        static_cast<int8_t>(x.dtype() == kInt4 && nibble > 7 ? nibble - 16 : nibble);
  }
  return Array::of(bytes);
}

/// A scale or zero point, shaped to broadcast against x.
Array quantizationParameter(const CallSite& site, size_t index, DType dtype) {
  const Array& x = site.operands[0];
  if (site.operand(index) && site.operands[index].size() == 1)
    return alongAxis(site, index, dtype, 0, 0);
  const int64_t axis =
      site.operand(index) ? normalizeAxis(site.call.attrs.integer("axis"), x.rank()) : 0;
  return alongAxis(site, index, dtype, axis, x.rank());
}

Arrays lowerQuantization(const CallSite& stored, bool quantizes) {
  using kernels::Binary;
  Arrays operands = stored.operands;
  for (Array& x : operands) x = withoutNibbles(x);
  const CallSite site{stored.build, stored.call, operands, stored.results};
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
           .traits = OpDef::Pinned | OpDef::MarksRounding,
           .infer = [=](const OpCall& call) { return inferQuantization(call, quantizes); },
           .run = Lowered{[=](const CallSite& site) { return lowerQuantization(site, quantizes); }},
           .routes =
               [](const OpCall& call, const Types& results) {
                 // A list of scales lies along one axis, which then has to stay whole.
                 return call.type(1).rank() == 0 ? axesOfEqualSize(call, results)
                                                 : allAxesButOne(call, results);
               }};
  if (quantizes) op.attrs.push_back(intAttr("saturate", 1, 19));
  return op;
}

}  // namespace

std::optional<kernels::Activation> narrowingOf(const Node& layer) {
  const Node* quantizer = layer.is("Clip") ? layer.input(0)->producer() : nullptr;
  if (!has(quantizer, OpDef::MarksRounding) || !isInteger(layer.output()->type().dtype))
    return std::nullopt;
  const auto numberOr = [](const Value* x, double omitted) {
    return !x                                           ? omitted
           : x->constant() && x->constant().size() == 1 ? x->constant().values<double>()[0]
                                                        : NAN;
  };
  const auto [lowest, highest] = rangeOf(layer.output()->type().dtype);
  const double scale = numberOr(quantizer->input(1), 1);
  const double zero = numberOr(quantizer->input(2), 0);
  const double low = numberOr(layer.input(1), lowest) - zero;
  const double high = numberOr(layer.input(2), highest) - zero;
  if (std::isnan(scale + low + high)) return std::nullopt;
  if (low == 0 && high == highest - zero) return kernels::Activation{kernels::Activation::Relu};
  return kernels::Activation{kernels::Activation::Clip, static_cast<float>(scale * low),
                             static_cast<float>(scale * high)};
}

bool marksRounding(const Node* layer) {
  return has(layer, OpDef::MarksRounding) || (layer && narrowingOf(*layer));
}

void addQuantization(OpRegistry& registry) {
  for (const bool quantizes : {true, false}) {
    OpDef op = defineQuantization(quantizes);
    registry.add(op);
    op.domain = kRuntimeDomain;  // Which has 16 bits in any opset.
    for (AttrSpec& spec : op.attrs) spec.since = 0;
    registry.add(op);
  }
}

}  // namespace ceras::ops
