#include "rewrite/lineage.hpp"

#include <algorithm>

#include "ops/activation.hpp"
#include "ops/graph_builder.hpp"

namespace ceras {

void Lineage::begin() {
  if (reference_) return;
  const Graph& copy = reference_.emplace(model_.clone()).graph;
  for (size_t i = 0; i < copy.inputs().size(); ++i)
    model_.graph.inputs()[i]->counterpart = {copy.inputs()[i]};
  auto twin = copy.nodes().begin();
  for (GraphNode& node : model_.graph.nodes()) {
    if (node.erased()) continue;
    for (size_t i = 0; i < node.outputs().size(); ++i)
      node.result(i)->counterpart = {twin->output(i)};
    ++twin;
  }
}

const Value* Lineage::mirror(const Value* value) {
  if (!value || counterpartOf(value)) return value ? counterpartOf(value) : nullptr;
  Graph& graph = reference_->graph;
  if (!value->producer()) return graph.addWeight(value->name(), value->constant());
  GraphNode& node = model_.graph.edit(*value->producer());
  const GraphNode& twin = graph.addCopyOf(node, [&](const Value* read) { return mirror(read); });
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (!counterpartOf(node.output(i))) node.result(i)->counterpart = {twin.output(i)};
  }
  return counterpartOf(value);
}

const Value* Lineage::reapplied(const Value* y, const Value* x, const Value* other, int depth) {
  if (y == x) return other;
  if (isComputable(y)) return y;
  if (depth == 0 || !y->producer() || y->producer()->outputs().size() != 1) return nullptr;
  const GraphNode& node = GraphNode::of(*y->producer());
  Values operands;
  for (const Value* read : node.reads()) {
    operands.push_back(read ? reapplied(read, x, other, depth - 1) : nullptr);
    if (read && !operands.back()) return nullptr;
  }
  GraphNode& twin = reference_->graph.addCopyOf(node);
  Graph::connect(twin, operands);
  try {
    inferNode(reference_->graph, twin);
  } catch (const Error&) {  // It has a number for each channel.
    reference_->graph.erase(twin);
    reference_->graph.compact();
    return nullptr;
  }
  return twin.output();
}

void Lineage::follow(const StagedPatch& patch) {
  if (!reference_ || &patch.graph() != &model_.graph) return;
  constexpr int kDeepest = 6;
  const auto& added = patch.nodes();
  for (const auto& [old, replacement] : patch.replacements()) {
    const Node* layer = replacement->producer();
    if (std::find(added.begin(), added.end(), layer) == added.end()) continue;
    mirror(old);
    Counterpart counterpart = GraphValue::of(old)->counterpart;
    if (ops::hasFusedActivation(*layer) && ops::activationOf(*old->producer()))
      counterpart.beforeActivation = mirror(old->producer()->input(0));
    model_.graph.edit(*replacement).counterpart = counterpart;
    const auto activation = ops::activationOf(*old->producer());
    for (GraphNode* node : activation ? added : std::vector<GraphNode*>()) {
      if (node == layer || node->type() != old->producer()->type()) continue;
      const Value* before = mirror(old->producer()->input(0));
      if (const Value* same =
              reapplied(counterpart.value, before, mirror(node->input(0)), kDeepest))
        node->result()->counterpart = {same};
    }
  }
}

void Lineage::settle() {
  if (!reference_) return;
  for (const GraphNode& node : model_.graph.nodes()) {
    for (size_t i = 0; i < node.outputs().size() && !node.erased(); ++i) mirror(node.output(i));
  }
}

void Lineage::restate(const Value& value, const std::vector<double>& scale,
                      const std::vector<double>& shift) {
  const Value* twin = counterpartOf(&value);
  if (!twin) return;
  GraphBuilder build(*reference_, reference_->graph);
  for (const std::vector<double>* numbers : {&scale, &shift}) {
    if (numbers->empty()) continue;
    Ints shape(value.type().rank() - 1, 1);
    shape[0] = std::ssize(*numbers);
    const Value* operand = build.constant(Tensor::of(shape, *numbers).as(value.type().dtype), {});
    twin = build.add(numbers == &scale ? "Mul" : "Add", value.name(), {twin, operand});
  }
  model_.graph.edit(value).counterpart = {twin};
}

void Lineage::select(const Value& value, const Value* twin, const Ints& channels, int64_t axis) {
  if (!twin) return;
  GraphBuilder build(*reference_, reference_->graph);
  model_.graph.edit(value).counterpart = {
      build.add("Gather", value.name(), {twin, build.constant(Tensor::ofInts(channels), {})},
                {{"axis", axis}})};
}

}  // namespace ceras
