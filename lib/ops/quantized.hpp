// The operators of models that other tools have quantized.
#pragma once

#include "ops/lowering.hpp"

namespace ceras::ops {

inline constexpr auto kUInt4 = static_cast<DType>(21);
inline constexpr auto kInt4 = static_cast<DType>(22);

inline constexpr std::string_view kRuntimeDomain = "com.microsoft";
inline constexpr std::string_view kQonnxDomain = "qonnx.custom_op.general";

/// One of the "QOperator" form: a standard operator between DequantizeLinear and QuantizeLinear.
struct QOperator {
  std::string_view name;
  std::string_view standard;
  /// The operands that are quantized. The scale and the zero point of each follow it.
  std::vector<size_t> inputs;
  /// That of the result's scale, which its zero point follows.
  size_t scale;
  /// That of an int32 bias; 0 if there is none.
  size_t bias = 0;

  /// For a call with so many operands.
  static std::optional<QOperator> of(std::string_view name, size_t operands);
};

/// A scale or a zero point, shaped to broadcast along `axis` of an array of that `rank`. An omitted
/// one is 0.
Array alongAxis(const CallSite& site, size_t index, DType dtype, int64_t axis, int64_t rank);

/// For a Clip of the integers that a QuantizeLinear gives, the Relu or Clip of real numbers that it
/// stands for.
std::optional<kernels::Activation> narrowingOf(const Node& layer);
/// OpDef::MarksRounding, or such a Clip.
bool marksRounding(const Node* layer);

/// The least and the greatest integer of QONNX's Quant.
std::pair<double, double> qonnxRange(double bits, const Attrs& attrs);

}  // namespace ceras::ops
