#include "rewrite/activations.hpp"

#include <utility>

#include "ops/activation.hpp"
#include "ops/bind.hpp"
#include "ops/infer.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

void moveResult(Graph& graph, GraphValue& from, GraphValue& to) {
  to.rename(from.name());
  to.declared = std::move(from.declared);
  to.annotated = std::exchange(from.annotated, false);
  graph.replaceUses(&from, &to);
}

}  // namespace

std::set<std::string> splitActivations(Model& model) {
  std::set<std::string> results;
  forEachGraph(model.graph, [&](Graph& graph) {
    for (auto at = graph.nodes().begin(); at != graph.nodes().end();) {
      GraphNode& layer = *at++;
      if (!ops::hasFusedActivation(layer)) continue;
      const ops::Activation activation = ops::fusedActivation(layer);
      const std::string type(ops::infoOf(activation).op);
      const OpDef* op = model.ops->find(type, model.opset());
      if (!op) fail("{}: opset {} has no {}", layer.describe(), model.opset(), type);
      GraphNode& own = graph.addNode(layer.name() + "/" + type, type, {}, 1,
                                     at == graph.nodes().end() ? nullptr : &*at);
      ops::setFusedActivation(layer.mutableAttrs(), {});
      results.insert(layer.output()->name());
      moveResult(graph, *layer.result(), *own.result());
      layer.result()->rename(layer.name() + "_linear");
      defineNode(graph, own, *op, ops::attrsOf(activation), {layer.output()}, model.opset());
      inferNode(graph, own);
    }
    graph.compact();
  });
  makeNamesUnique(model.graph);
  return results;
}

void rejoinActivations(Model& model, const std::set<std::string>& results) {
  forEachGraph(model.graph, [&](Graph& graph) {
    for (GraphNode& node : graph.nodes()) {
      const auto activation = ops::activationOf(node);
      if (!activation || !results.contains(node.output()->name()) || !node.input(0)->hasOneUse())
        continue;
      const Node* before = node.input(0)->producer();
      if (!before || !before->op() || !ops::canFuseActivation(*before->op()) ||
          ops::hasFusedActivation(*before))
        continue;
      GraphNode& layer = GraphNode::of(*before);
      ops::setFusedActivation(layer.mutableAttrs(), *activation);
      if (!node.origins.empty()) {
        if (layer.origins.empty()) layer.origins.insert(layer.name());
        layer.rewrittenBy = node.rewrittenBy;
      }
      moveResult(graph, *node.result(), *layer.result());
      graph.erase(node);
    }
    graph.compact();
  });
}

}  // namespace ceras
