#include <algorithm>

#include "formats/keras/translate.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

/// The layers from `last` back to a Gemm, if they treat each column by itself and nothing else
/// reads them.
std::vector<GraphNode*> columnwiseChain(Graph& graph, const Value* last) {
  std::vector<GraphNode*> chain;
  for (const Value* value = last; value->hasOneUse() && value->producer();) {
    GraphNode& node = graph.edit(*value->producer());
    const auto rest = node.inputs().subspan(1);
    if (value->type().rank() != 2 ||
        !std::all_of(rest.begin(), rest.end(), [](const Value* x) { return !x || x->constant(); }))
      break;
    chain.push_back(&node);
    if (node.is("Gemm")) return chain;
    if (!node.op()->has(OpDef::Elementwise) && !node.is("BatchNormalization")) break;
    value = node.input(0);
  }
  return {};
}

void reorderColumns(Graph& graph, GraphNode& node, const Tensor& order) {
  for (size_t i = 1; i < node.inputs().size(); ++i) {
    const Value* weight = node.input(i);
    if (!weight || weight->constant().size() == 1) continue;
    const int64_t axis = ops::linearFormOf(node) ? 0 : weight->type().rank() - 1;
    if (weight->constant().shape()[axis] != order.size()) continue;
    plan::Builder build;
    const Tensor moved =
        build.tensor(build.take(plan::Array::of(weight->constant()), axis, plan::Array::of(order)));
    Graph::setOperand(node, i, graph.addWeight(weight->name(), moved));
  }
}

}  // namespace

void absorbTransposes(Graph& graph) {
  for (GraphNode& node : graph.nodes()) {
    const Node* reshape = node.is("Transpose") ? node.input(0)->producer() : nullptr;
    if (!reshape || !reshape->is("Reshape") || !reshape->output()->hasOneUse()) continue;
    const Ints& permutation = node.attrs().ints("perm");
    TensorType sample = reshape->output()->type();
    sample.shape->front() = 1;
    const std::vector<GraphNode*> chain = columnwiseChain(graph, reshape->input(0));
    if (chain.empty() || permutation[0] != 0 || !sample.isStatic() ||
        !reshape->input(0)->type().dim(1).is(product(sample.dims())))
      continue;
    const Tensor order = ops::transposed(
        Tensor::of(sample.dims(), ops::indexRange(product(sample.dims()))), permutation);
    for (GraphNode* layer : chain) reorderColumns(graph, *layer, order);
    Ints shape = order.shape();
    shape[0] = 0;
    Graph::setOperand(graph.edit(*reshape), 1,
                      graph.addWeight(reshape->input(1)->name(), Tensor::ofInts(shape)));
    if (node.output()->isGraphOutput())
      graph.edit(*reshape->output()).rename(node.output()->name());
    graph.replaceUses(node.output(), reshape->output());
  }
}

}  // namespace ceras::keras
