// The sizes to check a rewrite at, where types leave them open.
#pragma once

#include <unordered_map>

#include "ceras/op.hpp"
#include "ir/graph.hpp"

namespace ceras {

/// What a run of the whole model showed of a value, or else what the file says of it.
struct Sighting {
  TensorType type;
  /// Kept for small integer tensors, which may be shapes or indices that random ones cannot mimic.
  Tensor value;
};
/// By value name.
using Sightings = std::unordered_map<std::string, Sighting>;

/// Adds the values that no run reached, such as those behind an operator with no kernel. Their
/// sizes are the declared ones, and those that follow from them. A rewrite may not rely on these,
/// which can be stale, but a check can try them.
Sightings withDeclaredSizes(Sightings seen, const Graph& graph);

/// Fills in the open sizes of a type, with nothing to go by.
Ints usualShape(const TensorType& type);

/// Other ways to fill in the open sizes of `types`, the likeliest first. They come from the shapes
/// and constants that `readers` hold.
std::vector<std::vector<Ints>> shapesToTry(const Types& types,
                                           const std::vector<const GraphNode*>& readers);

}  // namespace ceras
