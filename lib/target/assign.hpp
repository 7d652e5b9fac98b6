// Tells the planner where each layer runs.
#pragma once

#include "runtime/planner.hpp"
#include "target/target.hpp"

namespace ceras::target {

enum class Drivers { Ignore, Call };

/// Unfuses the activations that run elsewhere than their layers. With Drivers::Call it unfuses all
/// on the circuit, so that a driver sees the chain that its unit lists.
std::unordered_map<std::string, Assignment> assignLayers(Model& model, const Target& target,
                                                         Drivers drivers);

}  // namespace ceras::target
