// What a model consists of and what it costs.
#pragma once

#include <map>

#include "ir/graph.hpp"

namespace ceras {

struct Statistics {
  /// Subgraphs included. A Constant is a weight, not a layer.
  size_t layers = 0;
  std::map<std::string, size_t> layersByType;
  std::map<std::string, size_t> fusedActivations;
  /// The elements of all stored tensors but indices, shapes and masks.
  double parameters = 0;
  double parameterBytes = 0;
  /// The weights that are also inputs, and those that a Cast widens.
  size_t overridable = 0;
  size_t packed = 0;
  /// Of the main graph, with a dynamic batch size taken as 1.
  double macs = 0;
  /// False if the size of a layer that multiplies is not known.
  bool macsComplete = true;
};

Statistics statisticsOf(const Graph& graph);

}  // namespace ceras
