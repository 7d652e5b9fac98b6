#pragma once

#include "ir/model.hpp"

namespace ceras::onnx {

/// A copy in which each integer layer is its float layer, followed by what rounds the result:
/// QuantizeLinear and DequantizeLinear, or QONNX's Quant. Its opset is raised if it has to be.
Model withStandardQuantization(const Model& model, bool qonnx);

/// The least opset that it gives the model. `wide` is for integers of more than 8 bits.
int64_t opsetForIntegers(bool wide, bool qonnx);

}  // namespace ceras::onnx
