#pragma once

#include "ir/model.hpp"

namespace ceras::onnx {

/// A copy in which each integer layer is its float layer, followed by what rounds the result:
/// QuantizeLinear and DequantizeLinear, or QONNX's Quant. Its opset is raised if it has to be.
Model withStandardQuantization(const Model& model, bool qonnx);

/// What FINN and hls4ml will not take of the model, once it is written as QONNX.
std::vector<std::string> qonnxWarnings(const Model& model);

/// The least opset that it gives the model. `otherWidths` is for integers of more than 8 bits, and
/// for weights of up to 4.
int64_t opsetForIntegers(bool otherWidths, bool qonnx);

}  // namespace ceras::onnx
