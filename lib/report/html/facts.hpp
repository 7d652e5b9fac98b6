// What the viewer's inspector shows of each box. Weights are only summed up.
#pragma once

#include "report/diagram.hpp"

namespace ceras::html {

/// diagramOf(graph), with each box's facts.
Diagram inspectedDiagram(const Graph& graph);

}  // namespace ceras::html
