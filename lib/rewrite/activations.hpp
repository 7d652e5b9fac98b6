// Files and kernels hold a fused activation inside its layer. Passes, rules and targets see it as a
// layer of its own, named LAYER/Type, whose result is marked GraphValue::fused. A model is split
// when it is read, and joined when it is written, planned or shown.
#pragma once

#include "ir/model.hpp"

namespace ceras {

void splitActivations(Model& model);
/// The same for one layer, which may have none.
void splitActivation(const Model& model, Graph& graph, GraphNode& layer);

/// Fuses them again, or whatever activations have replaced them, where that is still possible.
void joinActivations(Model& model);
inline Model joined(const Model& model) {
  Model copy = model.clone();
  joinActivations(copy);
  return copy;
}

/// Calls `show` on the joined model, which is a copy only if it has to be.
void showJoined(const Model& model, const std::function<void(const Model&)>& show);

/// The layer that `node` is the fused activation of; else null.
const GraphNode* hostOf(const Node& node);
/// The fused activation of `layer`; else null.
const GraphNode* activationIn(const Node& layer);
/// The name of the layer that people see `node` as, or as a part of.
const std::string& shownName(const Node& node);

}  // namespace ceras
