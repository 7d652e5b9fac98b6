// The inputs of ceras-run that no file gives.
#pragma once

#include "ceras/op.hpp"
#include "ir/graph.hpp"

namespace ceras {

/// Seeded values for the inputs that are null in `given` and have no fallback; null for the others.
Tensors seededInputs(const Graph& graph, const Tensors& given);

}  // namespace ceras
