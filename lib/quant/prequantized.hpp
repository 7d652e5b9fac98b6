// Reads the scales of a model that another tool has quantized, in any of the forms QDQ, QOperator
// and QONNX, and leaves a float model behind.
#pragma once

#include "quant/rounding.hpp"
#include "quant/survey.hpp"

namespace ceras::quant {

/// Whether it rounds any activation.
bool isQuantized(const Graph& graph);

/// Makes floats of the weights, so that layers fold into them. The activations stay as they are.
Prequantized takeWeights(Model& model);
/// Replaces each quantizer of an activation by an Identity with a stated range. Throws Error,
/// naming the key, for one that the arithmetic cannot express.
void takeActivations(Model& model, const Arithmetic& arithmetic, Prequantized& stated);

/// Sets the width and the scales with which `filters` are these `integers` again. Throws Error
/// likewise.
void keepScales(const Filters& filters, const std::vector<float>& integers, RoundingTask& task);
/// After keepScales(): about what share of the results changes as the biases become whole numbers.
double shareMovedByBiases(const Filters& filters, const RoundingTask& task);
/// Whether an integer layer's weights are these. A negative factor may have turned a row's signs.
bool hasIntegers(const Node& layer, const std::vector<float>& integers);

}  // namespace ceras::quant
