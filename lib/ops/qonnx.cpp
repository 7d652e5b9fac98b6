// QONNX's operators, which round floats to a grid and give floats:
//
//   Quant, IntQuant   (round(clamp(x / scale + zero)) - zero) * scale
//   BipolarQuant      x >= 0 ? scale : -scale
//   Trunc             drops the low bits of what is on a grid already
#include <cmath>

#include "ops/common.hpp"
#include "ops/quantized.hpp"

namespace ceras::ops {
namespace {

using kernels::Binary;
using kernels::Unary;

double numberAt(const CallSite& site, size_t index) {
  if (!site.call.value(index) || site.call.value(index).size() != 1)
    fail<Unsupported>("there is no kernel unless input {} is one constant", index + 1);
  return site.call.value(index).values<double>()[0];
}

Array roundedAsNamed(const CallSite& site, const Array& x) {
  plan::Builder& build = site.build;
  const std::string mode = lowered(site.call.attrs.text("rounding_mode"));
  if (mode == "round" || mode == "half_even") return build.unary(Unary::Round, x);
  if (mode == "floor") return build.unary(Unary::Floor, x);
  if (mode == "ceil") return build.unary(Unary::Ceil, x);
  if (mode != "up" && mode != "down" && mode != "half_up" && mode != "half_down")
    fail("'rounding_mode' is '{}'", site.call.attrs.text("rounding_mode"));
  // These round the magnitude.
  const double offset = mode == "half_up" ? 0.5 : mode == "half_down" ? -0.5 : 0;
  const Array size =
      build.binary(Binary::Add, build.unary(Unary::Abs, x), Array::scalar(x.dtype(), offset));
  return build.binary(Binary::Mul, build.unary(Unary::Sign, x),
                      build.unary(mode == "up" || offset < 0 ? Unary::Ceil : Unary::Floor, size));
}

Array stepsOf(const CallSite& site) {
  return site.build.binary(
      Binary::Add, site.build.binary(Binary::Div, site.floats(0), site.floats(1)), site.floats(2));
}

Array realsOf(const CallSite& site, const Array& q, const Array& zero, const Array& scale) {
  return site.build.binary(Binary::Mul, site.build.binary(Binary::Sub, q, zero), scale);
}

Array signsOf(const CallSite& site, const Array& x) {
  const auto number = [&](double value) { return Array::scalar(x.dtype(), value); };
  return site.build.choose(site.build.binary(Binary::LessOrEqual, number(0), x), number(1),
                           number(-1));
}

Array clamped(const CallSite& site, const Array& x, double bits) {
  const auto [low, high] = qonnxRange(bits, site.call.attrs);
  return site.build.activate(
      x, {kernels::Activation::Clip, static_cast<float>(low), static_cast<float>(high)});
}

Arrays lowerQuant(const CallSite& site) {
  const double bits = numberAt(site, 3);
  const Array q = bits == 1 && site.call.attrs.integer("signed") != 0
                      ? signsOf(site, stepsOf(site))
                      : roundedAsNamed(site, clamped(site, stepsOf(site), bits));
  return site.finish(realsOf(site, q, site.floats(2), site.floats(1)));
}

/// Its first version has five operands. The second has the result's scale before its width.
Arrays lowerTrunc(const CallSite& site) {
  plan::Builder& build = site.build;
  const Array q = build.unary(Unary::Round, stepsOf(site));
  const bool first = !site.operand(5);
  const double dropped = first ? numberAt(site, 3) - numberAt(site, 4)
                               : std::round(std::log2(numberAt(site, 4) / numberAt(site, 1)));
  const auto divided = [&](const Array& x) {
    return build.binary(Binary::Div, x, Array::scalar(x.dtype(), std::exp2(dropped)));
  };
  if (first)
    return site.finish(
        realsOf(site, roundedAsNamed(site, divided(q)), site.floats(2), site.floats(1)));
  return site.finish(realsOf(site,
                             roundedAsNamed(site, clamped(site, divided(q), numberAt(site, 5))),
                             divided(site.floats(2)), site.floats(4)));
}

Types broadcastResult(const OpCall& call) {
  TensorType y{call.type(0).dtype, call.type(0).shape};
  for (const Operand& operand : call.operands) {
    if (y.shape && operand.type.shape) y.shape = broadcast(*y.shape, *operand.type.shape);
  }
  return {y};
}

}  // namespace

std::pair<double, double> qonnxRange(double bits, const Attrs& attrs) {
  const double narrow = attrs.integer("narrow") != 0 ? 1 : 0;
  return attrs.integer("signed") != 0
             ? std::pair(-std::exp2(bits - 1) + narrow, std::exp2(bits - 1) - 1)
             : std::pair(0.0, std::exp2(bits) - 1 - narrow);
}

void addQonnx(OpRegistry& registry) {
  const auto add = [&](OpDef op) {
    op.traits = OpDef::Pinned;
    op.infer = broadcastResult;
    // Older exports have the other two.
    for (const char* domain : {kQonnxDomain.data(), "onnx.brevitas", "finn.custom_op.general"}) {
      op.domain = domain;
      registry.add(op);
    }
  };
  const auto attributes = [](const char* rounding) {
    return std::vector{intAttr("signed", 1), intAttr("narrow", 0),
                       textAttr("rounding_mode", rounding)};
  };
  std::vector operands{operand("x"), operand("scale"), operand("zero_point"), operand("bits")};
  for (const char* name : {"Quant", "IntQuant"})
    add({.name = name,
         .operands = operands,
         .attrs = attributes("ROUND"),
         .run = Lowered{lowerQuant}});
  operands.insert(operands.end(), {operand("result"), optionalOperand("result_bits")});
  add({.name = "Trunc",
       .operands = operands,
       .attrs = attributes("FLOOR"),
       .run = Lowered{lowerTrunc}});
  operands.resize(2);
  add({.name = "BipolarQuant",
       .operands = operands,
       .run = Lowered{[](const CallSite& site) {
         return site.finish(
             site.build.binary(Binary::Mul, signsOf(site, site.floats(0)), site.floats(1)));
       }}});
}

}  // namespace ceras::ops
