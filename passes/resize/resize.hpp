// Gives a model that was exported for one size of input another.
#pragma once

#include <map>

#include "ir/graph.hpp"

namespace ceras::passes {

/// Rebuilds the shapes, grids and windows that held the old sizes, which must all be fixed. Throws
/// Error for a layer that holds them in any other way. Declarations of results are the caller's.
void resizeInputs(Graph& graph, const std::map<const Value*, Ints>& shapes);

}  // namespace ceras::passes
