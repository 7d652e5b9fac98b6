// What a graph holds, in the order in which writers list it.
#pragma once

#include <functional>

#include "ir/graph.hpp"

namespace ceras {

/// In the order of first use, then the unused ones. So equal graphs give equal files, whatever
/// their histories.
std::vector<const GraphValue*> weightsInOrder(const Graph& graph);

/// The results and weights that have a declaration. One that inference contradicts is stale, and
/// is left out.
std::vector<const GraphValue*> declaredValues(const Graph& graph);

/// With those of subgraphs and bodies.
size_t countNodes(const Graph& root);

/// Visits all stored tensors, in attributes and subgraphs too.
void forEachTensor(const Graph& graph, const std::function<void(const Tensor&)>& visit);
/// Their total size.
size_t storedBytes(const Graph& graph);

}  // namespace ceras
