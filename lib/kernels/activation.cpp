#include <algorithm>
#include <cmath>

#include "kernels/kernels.hpp"

namespace ceras::kernels {
namespace {

template <class T>
T sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

template <class T>
T softplus(T x) {
  return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

/// Keeps NaN, and lets the upper bound win where the bounds cross, as ONNX does.
template <class T>
T clip(T x, T low, T high) {
  return std::min(std::max(x, low), high);
}

}  // namespace

template <class T>
void activate(const Activation& activation, const T* x, T* y, int64_t count) {
  const T a = activation.alpha;
  const T b = activation.beta;
  const T half = 0.5;
  const auto map = [&](auto f) { std::transform(x, x + count, y, f); };
  switch (activation.kind) {
    case Activation::None:
      if (x != y) std::copy(x, x + count, y);
      return;
    case Activation::Relu: return map([](T v) { return std::max<T>(v, 0); });
    case Activation::Clip: return map([=](T v) { return clip(v, a, b); });
    case Activation::LeakyRelu: return map([=](T v) { return v < 0 ? a * v : v; });
    case Activation::Sigmoid: return map([](T v) { return sigmoid(v); });
    case Activation::Tanh: return map([](T v) { return std::tanh(v); });
    case Activation::Swish: return map([=](T v) { return v * sigmoid(a * v); });
    case Activation::HardSwish: return map([=](T v) { return v * clip<T>(v / 6 + half, 0, 1); });
    case Activation::HardSigmoid: return map([=](T v) { return clip<T>(a * v + b, 0, 1); });
    case Activation::Gelu:
      return map([=](T v) { return half * v * std::erfc(-v * std::sqrt(half)); });
    case Activation::GeluTanh:
      return map([=](T v) {
        const T inner = static_cast<T>(0.7978845608028654) *  // sqrt(2 / pi)
                        (v + static_cast<T>(0.044715) * v * v * v);
        return half * v * (1 + std::tanh(inner));
      });
    case Activation::Elu: return map([=](T v) { return v < 0 ? a * std::expm1(v) : v; });
    case Activation::Selu: return map([=](T v) { return b * (v < 0 ? a * std::expm1(v) : v); });
    case Activation::Celu: return map([=](T v) { return v < 0 ? a * std::expm1(v / a) : v; });
    case Activation::Softplus: return map([](T v) { return softplus(v); });
    case Activation::Softsign: return map([](T v) { return v / (1 + std::abs(v)); });
    case Activation::Mish: return map([](T v) { return v * std::tanh(softplus(v)); });
  }
}

template void activate(const Activation&, const float*, float*, int64_t);
template void activate(const Activation&, const double*, double*, int64_t);

}  // namespace ceras::kernels
