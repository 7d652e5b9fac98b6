// Activations, other functions of one element, and Softmax.
#include <cmath>

#include "formats/tflite/call.hpp"
#include "formats/tflite/fixed_point.hpp"
#include "ops/tflite_scaling.hpp"

namespace ceras::tflite {
namespace {

using ops::Activation;
using ops::tflite::Factor;

/// From an integer less its zero point, and the two scales, to the same of the result.
using Curve = std::function<int64_t(int64_t x, float in, float out)>;

void translateCurve(const Call& call, const Activation& function, const Curve& curve) {
  if (!call.isInteger()) {
    return call.give(call.build.map(std::string(ops::infoOf(function).op), call.input(), {},
                                    ops::attrsOf(function)));
  }
  const TensorInfo from = call.info(0);
  const TensorInfo to = call.resultInfo();
  const float in = gridOf(from).scale;
  const float out = gridOf(to).scale;
  call.give(call.lookUp(
      call.input(), from, to,
      [&](int64_t q) { return curve(q - from.zeros[0], in, out) + to.zeros[0]; }, function));
}

/// tflite-micro has no uint8, and for that LiteRT rounds the function's float32.
void translateSquashing(const Call& call, Activation::Kind kind) {
  const bool isSigmoid = kind == Activation::Sigmoid;
  const bool isFixed = call.info(0).dtype == DType::Int8;
  if (call.isInteger() && isFixed &&
      gridOf(call.resultInfo()) != (isSigmoid ? Grid{0x1p-8F, INT8_MIN} : Grid{0x1p-7F, 0}))
    fail("its result does not have the scale and the zero point that TFLite fixes");
  translateCurve(call, {kind}, [&](int64_t x, float in, float out) -> int64_t {
    if (isFixed) return isSigmoid ? fixedSigmoid(x, in) : fixedTanh(x, in);
    const float real = in * static_cast<float>(x);
    return std::llround(std::clamp(
        (isSigmoid ? 1 / (1 + std::exp(-real)) : std::tanh(real)) * (1 / out), -1e3F, 1e3F));
  });
}

void translateLeakyRelu(const Call& call) {
  const auto alpha = call.options.number<float>(0);
  translateCurve(call, {Activation::LeakyRelu, alpha}, [&](int64_t x, float in, float out) {
    Factor factor(x >= 0 ? in / out : in * std::abs(alpha) / out);
    if (x < 0 && alpha < 0) factor.value = -factor.value;
    return factor(x);
  });
}

void translateClamp(const Call& call, Fused bounds) {
  if (!call.isInteger()) return call.give(call.activated(call.input(), bounds));
  Attrs attrs = call.integerAttrs({0}, bounds);
  ops::tflite::scaleBy({Factor(call.grid().scale / attrs.real("scale"))}, attrs);
  call.give(call.build.map("IntRescale", call.input(), {}, attrs));
}

void translateSoftmax(const Call& call) {
  TermBuilder& build = call.build;
  const auto beta = call.options.number<float>(0);
  Term x = call.input();
  if (!call.isInteger()) {
    if (beta != 1) x = build.map("Mul", x, {build.scalar(beta)});
    return call.give(build.map("Softmax", x, {}, {{"axis", x.axisOf(-1)}}));
  }
  // TFLite tolerates a scale that is slightly off, and computes with the right one.
  const Grid grid{0x1p-8F, INT8_MIN};
  if (const Grid own = gridOf(call.resultInfo());
      own.zero != grid.zero || std::abs(own.scale / grid.scale - 1) > 0.01)
    fail("its result does not have the scale and the zero point that TFLite fixes");
  Attrs attrs{{"beta", beta}};
  Grid::storeInputs({call.grid()}, attrs);
  grid.store(attrs);
  const Tensor powers = Tensor::ofInts(softmaxPowers(call.grid().scale, beta)).as(DType::Int32);
  call.give(build.map("IntSoftmax", build.plain(x), {build.constant(powers, "powers")}, attrs));
}

}  // namespace

void addCurves(Translators& translators) {
  const auto addFloat = [&](const char* name,
                            const std::function<Term(const Call&, const Term&)>& make) {
    translators[name] = [make](const Call& call) {
      call.expectFloats();
      call.give(make(call, call.input()));
    };
  };
  for (const auto& entry : {std::pair("ABS", "Abs"),
                            {"NEG", "Neg"},
                            {"EXP", "Exp"},
                            {"LOG", "Log"},
                            {"SQRT", "Sqrt"},
                            {"FLOOR", "Floor"},
                            {"CEIL", "Ceil"},
                            {"SIN", "Sin"},
                            {"COS", "Cos"},
                            {"ELU", "Elu"}})
    addFloat(entry.first,
             [entry](const Call& call, const Term& x) { return call.build.map(entry.second, x); });
  addFloat("SQUARE",
           [](const Call& call, const Term& x) { return call.build.map("Mul", x, {x.value}); });
  addFloat("RSQRT", [](const Call& call, const Term& x) {
    return call.build.map("Reciprocal", call.build.map("Sqrt", x));
  });
  addFloat("RELU_0_TO_1", [](const Call& call, const Term& x) {
    return call.build.map("Clip", x, {}, {{"min", 0.0F}, {"max", 1.0F}});
  });
  addFloat("GELU", [](const Call& call, const Term& x) {
    return call.build.map("Gelu", x, {},
                          {{"approximate", std::string(call.options.flag(0) ? "tanh" : "none")}});
  });
  translators.insert({
      {"RELU", [](const Call& call) { translateClamp(call, Fused::Relu); }},
      {"RELU6", [](const Call& call) { translateClamp(call, Fused::Relu6); }},
      {"RELU_N1_TO_1", [](const Call& call) { translateClamp(call, Fused::ReluAroundZero); }},
      {"LOGISTIC", [](const Call& call) { translateSquashing(call, Activation::Sigmoid); }},
      {"TANH", [](const Call& call) { translateSquashing(call, Activation::Tanh); }},
      {"HARD_SWISH",
       [](const Call& call) { translateCurve(call, {Activation::HardSwish}, fixedHardSwish); }},
      {"LEAKY_RELU", translateLeakyRelu},
      {"SOFTMAX", translateSoftmax},
  });
}

}  // namespace ceras::tflite
