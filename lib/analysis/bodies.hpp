// The facts of an operator that is defined by a body of other layers.
#pragma once

#include "ceras/op.hpp"
#include "ir/graph.hpp"

namespace ceras::analysis {

/// The whole axes that run from the body's inputs to its only output.
AxisRoutes routesThrough(const Graph& body);
/// Homogeneous and Picks, where the body has one input and each layer on its way has the trait.
unsigned traitsOf(const Graph& body);

}  // namespace ceras::analysis
