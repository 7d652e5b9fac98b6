#include "ir/contents.hpp"

#include <unordered_set>

#include "ir/dtype.hpp"

namespace ceras {

std::vector<const GraphValue*> weightsInOrder(const Graph& graph) {
  std::vector<const GraphValue*> weights;
  std::unordered_set<const Value*> listed;
  const auto list = [&](const Value* value) {
    if (value && GraphValue::of(value)->kind == GraphValue::Kind::Weight &&
        listed.insert(value).second)
      weights.push_back(GraphValue::of(value));
  };
  for (const GraphNode& node : graph.nodes()) {
    for (const Value* read : node.reads()) list(read);
  }
  for (const Value* output : graph.outputs()) list(output);
  for (const Value& weight : graph.weights()) list(&weight);
  return weights;
}

std::vector<const GraphValue*> declaredValues(const Graph& graph) {
  std::vector<const GraphValue*> values = weightsInOrder(graph);
  for (const GraphNode& node : graph.nodes()) {
    for (const Value* result : node.outputs()) values.push_back(GraphValue::of(result));
  }
  std::erase_if(values, [](const GraphValue* value) {
    return !value->declared || contradicts(value->declared->type, value->type());
  });
  return values;
}

void forEachTensor(const Graph& graph, const std::function<void(const Tensor&)>& visit) {
  forEachGraph(graph, [&](const Graph& nested) {
    for (const Value& weight : nested.weights()) visit(weight.constant());
    for (const GraphValue* input : nested.inputs()) {
      if (input->fallback) visit(input->fallback);
    }
    for (const GraphNode& node : nested.nodes()) {
      for (const Attribute& attribute : node.attrs()) {
        if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) visit(*tensor);
      }
    }
  });
}

size_t countNodes(const Graph& root) {
  size_t count = 0;
  forEachGraph(root, [&](const Graph& graph) {
    for (const GraphNode& node : graph.nodes()) count += node.body ? countNodes(*node.body) + 1 : 1;
  });
  return count;
}

size_t storedBytes(const Graph& graph) {
  size_t total = 0;
  forEachTensor(graph, [&](const Tensor& tensor) { total += tensor.bytes().size(); });
  return total;
}

}  // namespace ceras
