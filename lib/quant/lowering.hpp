// Replaces the groups of a float model by integer layers.
#pragma once

#include "analysis/filters.hpp"
#include "quant/survey.hpp"

namespace ceras::quant {

using analysis::Filters;

/// An integer layer whose weights are still zeros.
struct OpenLayer {
  const GraphNode* layer;
  Filters filters;
  /// The counterpart of its float result, before the activation.
  const Value* target;
  Grid input;
  Range output;
};

/// The survey and the ranges refer to layers that are gone afterwards.
std::vector<OpenLayer> lowerToIntegers(Model& model, const Survey& survey, const Ranges& ranges,
                                       const Arithmetic& arithmetic, const std::string& pass);

/// `operands` are those of IntegerWeights.
void fillIn(Graph& graph, const OpenLayer& open, const Tensors& operands, int64_t bits);

}  // namespace ceras::quant
