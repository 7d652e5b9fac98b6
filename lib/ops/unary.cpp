// Element-wise functions of one operand, other than activations.
#include <algorithm>
#include <cmath>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

struct UnaryFunction {
  const char* name;
  int since;
  unsigned traits;
  double (*onFloats)(double);
  int64_t (*onIntegers)(int64_t) = nullptr;
};

int64_t negated(int64_t x) { return static_cast<int64_t>(0 - static_cast<uint64_t>(x)); }

template <class T>
T signOf(T x) {
  return x > 0 ? 1 : x < 0 ? -1 : x;
}

template <class T>
Tensor mapped(const Tensor& input, T (*function)(T)) {
  const Tensor x = input.as(kDTypeOf<T>);
  Tensor y = Tensor::allocate(kDTypeOf<T>, x.shape());
  std::transform(x.data<T>(), x.data<T>() + x.size(), y.mutableData<T>(), function);
  return y.as(input.dtype());
}

OpDef defineUnary(const UnaryFunction& function) {
  return {.name = function.name,
          .since = function.since,
          .operands = {operand("x")},
          .traits = OpDef::Elementwise | function.traits,
          .infer = likeFirstOperand,
          .run = [function](const OpCall& call, const Types&) -> Tensors {
            const Tensor& x = call.value(0);
            if (isFloat(x.dtype()) && function.onFloats) return {mapped(x, function.onFloats)};
            if (fitsInt64(x.dtype()) && function.onIntegers)
              return {mapped(x, function.onIntegers)};
            fail<Unsupported>("there is no kernel for {}", nameOf(x.dtype()));
          }};
}

}  // namespace

void addUnary(OpRegistry& registry) {
  constexpr unsigned kLibm = OpDef::Transcendental;
  const std::initializer_list<UnaryFunction> functions = {
      {"Abs", 7, 0, std::fabs, [](int64_t x) { return x < 0 ? negated(x) : x; }},
      {"Neg", 7, 0, [](double x) { return -x; }, negated},
      {"Sign", 9, 0, signOf<double>, signOf<int64_t>},
      {"Not", 7, 0, nullptr, [](int64_t x) -> int64_t { return x == 0 ? 1 : 0; }},
      {"Floor", 7, 0, std::floor},
      {"Ceil", 7, 0, std::ceil},
      {"Round", 11, 0, std::nearbyint},
      {"Sqrt", 7, 0, std::sqrt},
      {"Reciprocal", 7, 0, [](double x) { return 1 / x; }},
      {"Exp", 7, kLibm, std::exp},
      {"Log", 7, kLibm, std::log},
      {"Erf", 9, kLibm, std::erf},
      {"Sin", 7, kLibm, std::sin},
      {"Cos", 7, kLibm, std::cos},
      {"Tan", 7, kLibm, std::tan},
      {"Asin", 7, kLibm, std::asin},
      {"Acos", 7, kLibm, std::acos},
      {"Atan", 7, kLibm, std::atan},
      {"Sinh", 9, kLibm, std::sinh},
      {"Cosh", 9, kLibm, std::cosh},
      {"Asinh", 9, kLibm, std::asinh},
      {"Acosh", 9, kLibm, std::acosh},
      {"Atanh", 9, kLibm, std::atanh},
  };
  for (const UnaryFunction& function : functions) registry.add(defineUnary(function));
}

}  // namespace ceras::ops
