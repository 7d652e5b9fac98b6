#include "rewrite/activations.hpp"

#include <utility>

#include "ir/contents.hpp"
#include "ops/activation.hpp"
#include "ops/bind.hpp"
#include "ops/infer.hpp"

namespace ceras {
namespace {

void moveResult(Graph& graph, GraphValue& from, GraphValue& to) {
  to.rename(from.name());
  to.declared = std::move(from.declared);
  to.annotated = std::exchange(from.annotated, false);
  graph.replaceUses(&from, &to);
}

}  // namespace

void splitActivation(const Model& model, Graph& graph, GraphNode& layer) {
  if (!ops::hasFusedActivation(layer)) return;
  const ops::Activation activation = ops::fusedActivation(layer);
  const std::string type(ops::infoOf(activation).op);
  const auto next = std::next(Graph::positionOf(layer));
  GraphNode& own = graph.addNode(layer.name() + "/" + type, type, {}, 1,
                                 next == graph.nodes().end() ? nullptr : &*next);
  // Not rewritten, but whatever replaces it stands for its layer.
  own.origins = {layer.origins.empty() ? layer.name() : *layer.origins.begin()};
  ops::setFusedActivation(layer.mutableAttrs(), {});
  moveResult(graph, *layer.result(), *own.result());
  own.result()->fused = true;
  Counterpart& counterpart = layer.result()->counterpart;
  own.result()->counterpart = {counterpart.value};
  counterpart = {counterpart.beforeActivation};
  layer.result()->rename(layer.name() + "_linear");
  // Ceras JSON has every activation in every opset.
  defineNode(graph, own, *model.ops->find("", type, kLastOpset), ops::attrsOf(activation),
             {layer.output()}, kLastOpset);
  inferNode(graph, own);
}

void splitActivations(Model& model) {
  const size_t before = countNodes(model.graph);
  forEachGraph(model.graph, [&](Graph& graph) {
    for (GraphNode& layer : graph.nodes()) splitActivation(model, graph, layer);
    graph.compact();
  });
  if (countNodes(model.graph) != before) makeNamesUnique(model.graph);
}

void joinActivations(Model& model) {
  forEachGraph(model.graph, [&](Graph& graph) {
    for (GraphNode& node : graph.nodes()) {
      if (node.erased()) continue;
      const GraphNode* host = hostOf(node);
      if (!node.isRewritten() && node.outputs().size() == 1 && node.result()->fused)
        node.origins.clear();
      if (!host) continue;
      GraphNode& layer = graph.edit(*host);
      ops::setFusedActivation(layer.mutableAttrs(), *ops::activationOf(node));
      moveResult(graph, *node.result(), *layer.result());
      layer.result()->fused = false;
      Counterpart& counterpart = layer.result()->counterpart;
      counterpart = {node.result()->counterpart.value, counterpart.value};
      graph.erase(node);
    }
    graph.compact();
  });
}

void showJoined(const Model& model, const std::function<void(const Model&)>& show) {
  bool anyFused = false;
  forEachGraph(model.graph, [&](const Graph& graph) {
    for (const GraphNode& node : graph.nodes())
      anyFused = anyFused || (node.outputs().size() == 1 && node.result()->fused);
  });
  anyFused ? show(joined(model)) : show(model);
}

const GraphNode* hostOf(const Node& node) {
  if (node.outputs().size() != 1 || !GraphValue::of(node.output())->fused ||
      !ops::activationOf(node) || !node.input(0)->hasOneUse())
    return nullptr;
  const Node* layer = node.input(0)->producer();
  const bool takesIt = layer && layer->op() && ops::canFuseActivation(*layer->op()) &&
                       !ops::hasFusedActivation(*layer);
  return takesIt ? &GraphNode::of(*layer) : nullptr;
}

const GraphNode* activationIn(const Node& layer) {
  const bool single = layer.outputs().size() == 1 && layer.output()->hasOneUse();
  const Node* reader = single ? layer.output()->uses()[0].node : nullptr;
  return reader && hostOf(*reader) == &layer ? &GraphNode::of(*reader) : nullptr;
}

const std::string& shownName(const Node& node) {
  const GraphNode* host = hostOf(node);
  return host ? host->name() : node.name();
}

}  // namespace ceras
