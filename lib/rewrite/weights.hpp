// Turns weights that the passes would leave alone into plain constants, because the user says so.
#pragma once

#include "ir/graph.hpp"

namespace ceras {

/// --freeze-weights: an input that has a stored value becomes a constant.
void freezeWeights(Graph& graph);
/// --unpack-weights: a weight that a Cast widens is stored in the wider type.
void unpackWeights(Graph& graph);

}  // namespace ceras
