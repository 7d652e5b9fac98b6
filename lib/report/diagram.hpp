// A graph as people see it. It holds no weights, so the one from before the passes is cheap to
// keep.
#pragma once

#include <string>
#include <vector>

#include "learn/pruning.hpp"
#include "schedule/placement.hpp"
#include "support/json_tree.hpp"

namespace ceras {

struct Diagram {
  struct Box {
    enum Kind { Input, Layer, PassedThrough, Output };
    Kind kind = Layer;
    std::string name;
    std::string type;
    /// Kernel, stride, activation and the like, one line each.
    std::vector<std::string> details;
    /// The source layers that it stands for, if it was rewritten.
    std::vector<std::string> origins;
    bool changed = false;
    /// With a target: where it runs, and that unit's index, or -1 off the circuit.
    std::string unit;
    int unitIndex = -1;
    /// For the viewer's inspector.
    JsonTree facts = JsonTree::object();
  };
  struct Arrow {
    size_t from;
    size_t to;
    std::string shape;
    /// Read by a subgraph, not as an operand.
    bool captured = false;
  };

  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
};

/// Weights, and layers that only compute weights, are left out.
Diagram diagramOf(const Graph& graph);
/// Marks the layers of `before` that `after` has rewritten or removed.
void markChanges(Diagram& before, const Diagram& after);

/// Says on each layer that has lost channels how many it had.
void markChannels(Diagram& diagram, const learn::Pruning& pruning);
void markUnits(Diagram& diagram, const schedule::Placement& placement);

/// The boxes on the longest path. Graphviz keeps them in line; without that, a model with
/// branches drifts sideways block by block.
std::vector<bool> spineOf(const Diagram& diagram);

std::string toDot(const Diagram& diagram);
/// Whether toDot() wrote this text, in this release or an earlier one.
bool isOurDot(std::string_view text);

}  // namespace ceras
