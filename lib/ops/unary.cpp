// Element-wise functions of one operand, other than activations.
#include "ops/common.hpp"

namespace ceras::ops {
namespace {

using kernels::Unary;

OpDef defineUnary(const char* name, int since, unsigned traits, Unary::Function function) {
  return {.name = name,
          .since = since,
          .operands = {operand("x")},
          .traits = OpDef::Elementwise | traits,
          .infer = likeFirstOperand,
          .run = Lowered{[function](const CallSite& site) {
            const Array x = function > Unary::Not
                                ? site.floats(0)
                                : site.operand(0, site.build.exactType(site.results[0].dtype));
            return site.finish(site.build.unary(function, x));
          }}};
}

}  // namespace

void addUnary(OpRegistry& registry) {
  constexpr unsigned kLibm = OpDef::Transcendental;
  registry.add(defineUnary("Abs", 7, OpDef::Homogeneous, Unary::Abs));
  registry.add(defineUnary("Neg", 7, OpDef::Homogeneous, Unary::Neg));
  registry.add(defineUnary("Sign", 9, 0, Unary::Sign));
  registry.add(defineUnary("Not", 7, 0, Unary::Not));
  registry.add(defineUnary("Floor", 7, 0, Unary::Floor));
  registry.add(defineUnary("Ceil", 7, 0, Unary::Ceil));
  registry.add(defineUnary("Round", 11, 0, Unary::Round));
  registry.add(defineUnary("Sqrt", 7, 0, Unary::Sqrt));
  registry.add(defineUnary("Reciprocal", 7, 0, Unary::Reciprocal));
  registry.add(defineUnary("Log", 7, kLibm, Unary::Log));
  registry.add(defineUnary("Sin", 7, kLibm, Unary::Sin));
  registry.add(defineUnary("Cos", 7, kLibm, Unary::Cos));
  registry.add(defineUnary("Tan", 7, kLibm, Unary::Tan));
  registry.add(defineUnary("Asin", 7, kLibm, Unary::Asin));
  registry.add(defineUnary("Acos", 7, kLibm, Unary::Acos));
  registry.add(defineUnary("Atan", 7, kLibm, Unary::Atan));
  registry.add(defineUnary("Erf", 9, kLibm, Unary::Erf));
  registry.add(defineUnary("Sinh", 9, kLibm, Unary::Sinh));
  registry.add(defineUnary("Cosh", 9, kLibm, Unary::Cosh));
  registry.add(defineUnary("Asinh", 9, kLibm, Unary::Asinh));
  registry.add(defineUnary("Acosh", 9, kLibm, Unary::Acosh));
  registry.add(defineUnary("Atanh", 9, kLibm, Unary::Atanh));
  registry.add({.name = "Exp",
                .operands = {operand("x")},
                .traits = OpDef::Elementwise | kLibm,
                .infer = likeFirstOperand,
                .run = Lowered{[](const CallSite& site) {
                  return site.finish(
                      site.build.activate(site.floats(0), {kernels::Activation::Exp}));
                }}});
}

}  // namespace ceras::ops
