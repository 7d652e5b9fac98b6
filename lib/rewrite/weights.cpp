#include "rewrite/weights.hpp"

#include "ops/infer.hpp"
#include "rewrite/commit.hpp"

namespace ceras {

void freezeWeights(Graph& graph) {
  graph.freezeFallbacks();
  inferTypes(graph);
}

void unpackWeights(Graph& graph) {
  forEachGraph(graph, [](Graph& nested) {
    for (GraphNode& node : nested.nodes()) {
      if (node.erased()) continue;
      if (node.stale) inferNode(nested, node);
      if (!unpacks(node) || !node.input(0)->constant() || node.result()->annotated) continue;
      const OpCall call = callOf(node);
      nested.replaceUses(node.output(),
                         nested.addWeight(node.output()->name(), runCall(*node.op(), call)[0]));
      eraseDead(nested, {&node});
    }
    nested.compact();
  });
  inferTypes(graph);
}

}  // namespace ceras
