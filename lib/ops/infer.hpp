// Static analysis: the type of every value, the elements of shape computations, and the values
// of small constants.
#pragma once

#include "ceras/op.hpp"
#include "ir/graph.hpp"

namespace ceras {

/// A bound node with what is known of its operands.
OpCall callOf(const Node& node);

/// Checks the operands' element types and applies the shape rule. One type for each result.
Types inferCall(const OpDef& op, const OpCall& call);

/// Runs an operator on operands that all have values. A result that it cannot give is null.
Tensors runCall(const OpDef& op, const OpCall& call);

/// Whether constant folding may run the operator: its results depend on nothing but its operands.
bool isFoldable(const OpDef& op, const Types& results);

/// Whether `node` widens a constant that was stored small, such as a float16 or int8 weight. Its
/// result does not count as a constant, since any fold would store it at full size.
bool unpacks(const Node& node);

/// No single fold makes a model larger by more than this many bytes.
inline constexpr int64_t kFoldBudget = int64_t{256} << 10U;

/// Whether `value` is constant, or a few folds away from constants.
inline bool isComputable(const Value* value) {
  return value && (value->constant() || GraphValue::of(value)->foldSteps > 0);
}

/// What the file says of a value of `graph`, as an output or otherwise; null if nothing.
const Declaration* declarationOf(const Graph& graph, const GraphValue& value);

/// The type of `value`, with what the weights of the layers that read it say about it.
TensorType typeAsRead(const Value& value);

/// Infers the results of one node of `graph`, and what is inside its subgraphs. An impossible node
/// throws Error in a root graph. Elsewhere it may never run, so the graph is marked instead.
void inferNode(Graph& graph, GraphNode& node);

/// A copy in which each input's first dimension, if it is dynamic, is 1. Costs are counted on it.
Graph withBatchOfOne(const Graph& graph);

/// The multiply-accumulates of a node and its body; absent if a dynamic size hides them.
std::optional<double> macsOf(const GraphNode& node);

/// Gives the inputs their declared types and infers every node.
void inferTypes(Graph& graph);

}  // namespace ceras
