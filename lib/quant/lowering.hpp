// Replaces the groups of a float model by integer layers.
#pragma once

#include "analysis/filters.hpp"
#include "quant/harm.hpp"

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
  /// Of its result; empty without data.
  Profile profile;
};

struct Lowered {
  std::vector<OpenLayer> layers;
  /// By the names of the layers that round: the harm of that, where there is a profile.
  std::map<std::string, double> harms;
};

/// The survey, the ranges and the profiles refer to layers that are gone afterwards.
Lowered lowerToIntegers(Model& model, const Survey& survey, const Ranges& ranges,
                        const Profiles& profiles, const Arithmetic& arithmetic,
                        const std::string& pass);

/// `operands` are those of IntegerWeights.
void fillIn(Graph& graph, const OpenLayer& open, const Tensors& operands, int64_t bits);

}  // namespace ceras::quant
