// Adds layers to a graph directly, for work on a whole model that no patch can describe.
#pragma once

#include "ir/model.hpp"
#include "ops/bind.hpp"
#include "ops/infer.hpp"
#include "support/text.hpp"

namespace ceras {

class GraphBuilder {
 public:
  /// The layers go before `before`, or at the end.
  GraphBuilder(const Model& model, Graph& graph, GraphNode* before = nullptr)
      : model_(model), graph_(graph), before_(before) {}

  GraphValue* constant(Tensor tensor, std::string name) {
    return graph_.addWeight(std::move(name), std::move(tensor));
  }

  /// The layer and its one result are both called `name`.
  GraphValue* add(std::string_view type, const std::string& name, Values operands,
                  Attrs attrs = {}) {
    const OpDef* op = model_.ops->find(type, model_.opset());
    if (!op) fail("opset {} has no operator '{}'", model_.opset(), type);
    GraphNode& node = graph_.addNode(name, op->name, {}, 1, before_);
    node.result()->rename(name);
    defineNode(graph_, node, *op, std::move(attrs), std::move(operands), model_.opset());
    inferNode(graph_, node);
    return node.result();
  }

 private:
  const Model& model_;
  Graph& graph_;
  GraphNode* before_;
};

}  // namespace ceras
