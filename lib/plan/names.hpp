// The names of the kernels' enumerators, for generated code.
#pragma once

#include <string_view>

#include "kernels/vision.hpp"

namespace ceras::plan {

inline std::string_view nameOf(kernels::Activation::Kind value) {
  constexpr std::array kNames{"None",  "Relu",      "Clip",        "LeakyRelu", "Sigmoid",  "Tanh",
                              "Swish", "HardSwish", "HardSigmoid", "Gelu",      "GeluTanh", "Elu",
                              "Selu",  "Celu",      "Softplus",    "Softsign",  "Mish",     "Exp"};
  static_assert(kNames.size() == kernels::Activation::Exp + 1);
  return kNames[value];
}

inline std::string_view nameOf(kernels::Frame::Format value) {
  return std::array{"Rgb", "Bgr", "Yuyv"}[value];
}

inline std::string_view nameOf(kernels::Resample::Interpolation value) {
  return std::array{"Bilinear", "Bicubic", "OpenCv"}[value];
}

inline std::string_view nameOf(kernels::Unary::Function value) {
  constexpr std::array kNames{"Abs",   "Neg",   "Sign",       "Not",  "Floor", "Ceil",
                              "Round", "Sqrt",  "Reciprocal", "Log",  "Erf",   "Sin",
                              "Cos",   "Tan",   "Asin",       "Acos", "Atan",  "Sinh",
                              "Cosh",  "Asinh", "Acosh",      "Atanh"};
  static_assert(kNames.size() == kernels::Unary::Atanh + 1);
  return kNames[value];
}

inline std::string_view nameOf(kernels::Binary::Operation value) {
  constexpr std::array kNames{"Add",   "Sub", "Mul", "Div",   "Max",      "Min",  "Pow",
                              "PRelu", "Rem", "Mod", "Equal", "NotEqual", "Less", "LessOrEqual"};
  static_assert(kNames.size() == kernels::Binary::LessOrEqual + 1);
  return kNames[value];
}

inline std::string_view nameOf(kernels::Reduce::Operation value) {
  constexpr std::array kNames{"Sum",      "Mean",    "Product",  "Max",    "Min",
                              "FirstMax", "LastMax", "FirstMin", "LastMin"};
  static_assert(kNames.size() == kernels::Reduce::LastMin + 1);
  return kNames[value];
}

inline std::string_view nameOf(kernels::Conv::Method value) {
  constexpr std::array kNames{"Direct", "Stacked", "Winograd2", "Winograd4"};
  static_assert(kNames.size() == kernels::Conv::Winograd4 + 1);
  return kNames[value];
}

inline std::string_view nameOf(kernels::Slide::Operation value) {
  constexpr std::array kNames{"Depthwise", "Max", "Average", "AverageWithPadding"};
  static_assert(kNames.size() == kernels::Slide::AverageWithPadding + 1);
  return kNames[value];
}

inline std::string_view nameOf(kernels::Scatter::Operation value) {
  constexpr std::array kNames{"Replace", "Add", "Mul", "Max", "Min"};
  static_assert(kNames.size() == kernels::Scatter::Min + 1);
  return kNames[value];
}

inline std::string_view nameOf(kernels::Warp::Mode value) {
  constexpr std::array kNames{"Nearest", "Linear", "Cubic"};
  static_assert(kNames.size() == kernels::Warp::Cubic + 1);
  return kNames[value];
}

inline std::string_view nameOf(kernels::Warp::Padding value) {
  constexpr std::array kNames{"Zeros", "Border", "Reflection"};
  static_assert(kNames.size() == kernels::Warp::Reflection + 1);
  return kNames[value];
}

inline std::string_view nameOf(kernels::Rounding value) {
  constexpr std::array kNames{"HalfUp", "HalfEven", "HalfAway", "Floor", "Tflite"};
  return kNames[static_cast<size_t>(value)];
}

inline std::string_view nameOf(kernels::Combine::Operation value) {
  return std::array{"Add", "Mul", "StagedAdd"}[value];
}

inline std::string_view nameOf(kernels::IntegerConv::Method value) {
  constexpr std::array kNames{"Bytes", "Depthwise", "Wide"};
  return kNames[value];
}

}  // namespace ceras::plan
