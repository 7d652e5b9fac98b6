// Tells the planner where each layer runs.
#pragma once

#include "runtime/planner.hpp"
#include "target/target.hpp"

namespace ceras::schedule {

using Assignments = std::unordered_map<std::string, Assignment>;

/// The unit of the layers that cut tiles out and join them.
inline constexpr std::string_view kTiling = "tiling";

/// For a run on the CPU alone. Unfuses the activations that run elsewhere than their layers.
Assignments assignLayers(Model& model, const target::Target& target);

/// Puts the layers in the order of the schedule, and gives each job layers of its own, with Slice
/// and Concat layers around those of a tile. It unfuses all activations on the circuit, so that a
/// driver sees the chain that its unit lists. The model is only good for planning afterwards.
Assignments assignJobs(Model& model, const target::Target& target);

}  // namespace ceras::schedule
