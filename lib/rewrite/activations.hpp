// Rules and targets see a fused activation as a layer of its own. These two edits change how a
// graph is written down and not what it is, so they leave no trace on the layers.
#pragma once

#include "ir/model.hpp"

namespace ceras {

/// Returns the names of the activations' results.
std::set<std::string> splitActivations(Model& model);
/// Fuses the activations with these results again, or whatever activations have replaced them.
void rejoinActivations(Model& model, const std::set<std::string>& results);

}  // namespace ceras
