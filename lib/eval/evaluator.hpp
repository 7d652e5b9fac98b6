// The one evaluator, for constant folding and for checks.
#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "ir/graph.hpp"
#include "ops/infer.hpp"

namespace ceras {

using Bindings = std::unordered_map<const Value*, Tensor>;

struct EvalOptions {
  /// Gives the same bytes on every CPU.
  bool portable = false;
  /// Computes all floating-point values in float64, to tell rounding from a real difference.
  bool wide = false;
  /// Sees each value of the top graph as it is computed.
  std::function<void(const Value&, const Tensor&)> observe;
};

/// A layer that could not be run.
struct Gap {
  std::string message;
  /// True if it has no kernel; false if it refused these inputs.
  bool unsupported = false;
  /// What the gaps of other layers may have in common with this one; else the message stands alone.
  std::string cause;
};

struct Evaluation {
  /// Null where a gap is in the way.
  std::vector<Tensor> results;
  std::vector<Gap> gaps;
};

/// Runs just the nodes that lie between `bindings` and `targets`, freeing values on the way.
Evaluation evaluate(std::span<const Value* const> targets, Bindings bindings,
                    const EvalOptions& options = {});

/// The nodes that evaluate() would run, in order.
std::vector<const GraphNode*> executionOrder(std::span<const Value* const> targets,
                                             const Bindings& bindings);

/// Whether the evaluator knows how to run this kind of node.
bool canEvaluate(const GraphNode& node);
using NodeTest = std::function<bool(const GraphNode&)>;
/// The values that depend on a node that it cannot run, so that no data can reach them, or on one
/// that `blocks`.
std::unordered_set<const Value*> valuesOutOfReach(const Graph& graph,
                                                  const NodeTest& blocks = nullptr);
/// The outputs. In place of those that are out of reach, the last floats on the way that are not.
Values reachableEnds(const Graph& graph, const NodeTest& blocks = nullptr);
/// The same, where a layer that picks positions blocks too, since a difference behind it says
/// little of its cause.
Values comparableEnds(const Graph& graph);

/// The value, if it isComputable(); otherwise null.
Tensor constantOf(const Value* value);

/// The constant that a layer with the trait Fills puts in.
Tensor fillerOf(const Node& layer);

}  // namespace ceras
