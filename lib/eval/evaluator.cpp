#include "eval/evaluator.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/dtype.hpp"
#include "ops/facts.hpp"
#include "ops/infer.hpp"
#include "support/memory.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

bool isIf(const GraphNode& node) {
  return node.isStandard("If") && node.input(0) && node.subgraph("then_branch") &&
         node.subgraph("else_branch");
}

class Evaluator {
 public:
  Evaluator(Bindings bindings, const EvalOptions& options)
      : values_(std::move(bindings)), options_(options) {}

  Evaluation run(std::span<const Value* const> targets) {
    const std::vector<const GraphNode*> nodes = executionOrder(targets, values_);
    std::unordered_map<const Value*, size_t> readers;
    for (const Value* target : targets) ++readers[target];
    for (const GraphNode* node : nodes) {
      for (const Value* read : node->reads()) ++readers[read];
    }
    for (const GraphNode* node : nodes) {
      const Tensors results = tryNode(*node);
      for (size_t i = 0; i < std::min(results.size(), node->outputs().size()); ++i) {
        const Value* value = node->output(i);
        if (!readers.contains(value)) continue;
        if (!results[i]) {
          addGap(*node, fmt::format("output {} has no kernel", i + 1), true);
          continue;
        }
        if (options_.observe) options_.observe(*value, results[i]);
        values_.emplace(value, results[i]);
      }
      for (const Value* read : node->reads()) {
        if (--readers[read] == 0) values_.erase(read);
      }
    }
    Evaluation evaluation{{}, std::move(gaps_)};
    for (const Value* target : targets) evaluation.results.push_back(valueOf(target));
    return evaluation;
  }

 private:
  // A node's result is always computed, never taken from the analysis that is being checked.
  Tensor valueOf(const Value* value) const {
    if (!value) return {};
    const auto found = values_.find(value);
    Tensor tensor = found != values_.end() ? found->second : Tensor();
    if (found == values_.end() && !value->producer())
      tensor = value->constant() ? value->constant() : GraphValue::of(value)->fallback;
    return options_.wide && isFloat(tensor.dtype()) ? tensor.as(DType::Float64) : tensor;
  }

  void addGap(const GraphNode& node, const std::string& why, bool unsupported) {
    gaps_.push_back({node.describe() + ": " + why, unsupported, node.type() + ": " + why});
  }

  Tensors tryNode(const GraphNode& node) {
    try {
      if (!canEvaluate(node)) fail<Unsupported>("it has no kernel");
      Tensors operands;
      for (const Value* input : node.inputs()) {
        operands.push_back(valueOf(input));
        if (input && !operands.back()) return {};  // Behind a gap that is already listed.
      }
      return allocating(
          [&] { return fmt::format("'{}' of {}", node.output()->name(), node.describe()); },
          [&] { return runNode(node, operands); });
    } catch (const Error& error) {
      addGap(node, error.what(), dynamic_cast<const Unsupported*>(&error) != nullptr);
      return {};
    }
  }

  Tensors runNode(const GraphNode& node, const Tensors& operands) {
    if (node.op()) {
      OpCall call{node.attrs(), {}, node.outputs().size(), options_.portable};
      for (const Tensor& operand : operands)
        call.operands.push_back(operand ? Operand{true, operand.type(), operand} : Operand());
      return runCall(*node.op(), call);
    }
    Bindings bindings;
    const Graph* graph = node.body.get();
    if (graph) {
      for (size_t i = 0; i < operands.size(); ++i) bindings[graph->inputs()[i]] = operands[i];
    } else {
      if (operands[0].size() != 1) fail("its condition must be one value");
      const bool condition = operands[0].values<double>()[0] != 0;
      const Subgraph& branch = *node.subgraph(condition ? "then_branch" : "else_branch");
      graph = branch.graph.get();
      const auto outer = node.captured(branch);
      for (size_t i = 0; i < outer.size(); ++i) bindings[graph->captures()[i]] = valueOf(outer[i]);
    }
    Evaluation inner =
        evaluate(graph->outputs(), std::move(bindings), {options_.portable, options_.wide});
    if (inner.gaps.empty()) return inner.results;
    gaps_.insert(gaps_.end(), inner.gaps.begin(), inner.gaps.end());
    return {};
  }

  Bindings values_;
  const EvalOptions& options_;
  std::vector<Gap> gaps_;
};

}  // namespace

bool canEvaluate(const GraphNode& node) {
  return node.op() ? static_cast<bool>(node.op()->run) : node.body || isIf(node);
}

std::unordered_set<const Value*> valuesOutOfReach(const Graph& graph, const NodeTest& blocks) {
  std::unordered_set<const Value*> values;
  for (const GraphNode& node : graph.nodes()) {
    const auto isOut = [&](const Value* x) { return values.contains(x); };
    if (!canEvaluate(node) || (blocks && blocks(node)) || std::ranges::any_of(node.reads(), isOut))
      values.insert(node.outputs().begin(), node.outputs().end());
  }
  return values;
}

Values comparableEnds(const Graph& graph) {
  // Such as ArgMax, TopK and NonMaxSuppression.
  return reachableEnds(graph, [](const GraphNode& layer) {
    const auto isPositions = [](const Value* x) { return x && x->type().dtype == DType::Int64; };
    const auto isScores = [&](const Value* x) { return x && !isPositions(x) && !isComputable(x); };
    return !ops::has(&layer, OpDef::ShapeOnly) && !ops::has(&layer, OpDef::Converts) &&
           std::ranges::any_of(layer.outputs(), isPositions) &&
           std::ranges::any_of(layer.inputs(), isScores);
  });
}

Values reachableEnds(const Graph& graph, const NodeTest& blocks) {
  const std::unordered_set<const Value*> out = valuesOutOfReach(graph, blocks);
  Values ends(graph.outputs().begin(), graph.outputs().end());
  std::erase_if(ends, [&](const Value* y) { return out.contains(y); });
  const auto leadsOut = [&](const Use& use) {
    return use.node && !use.node->outputs().empty() && out.contains(use.node->output());
  };
  for (const GraphNode& node : graph.nodes()) {
    for (const Value* y : node.outputs()) {
      if (!out.contains(y) && !y->isGraphOutput() && !isComputable(y) && isFloat(y->type().dtype) &&
          std::ranges::any_of(y->uses(), leadsOut))
        ends.push_back(y);
    }
  }
  return ends;
}

std::vector<const GraphNode*> executionOrder(std::span<const Value* const> targets,
                                             const Bindings& bindings) {
  std::vector<const GraphNode*> order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<const GraphNode*, size_t>> stack;  // A node, and its next read.
  const auto enter = [&](const Value* value) {
    if (value && value->producer() && !bindings.contains(value) &&
        seen.insert(value->producer()).second)
      stack.emplace_back(&GraphNode::of(*value->producer()), 0);
  };
  for (const Value* target : targets) {
    for (enter(target); !stack.empty();) {
      const GraphNode* node = stack.back().first;
      const size_t next = stack.back().second++;
      if (next < node->reads().size()) {
        enter(node->reads()[next]);
      } else {
        order.push_back(node);
        stack.pop_back();
      }
    }
  }
  return order;
}

Evaluation evaluate(std::span<const Value* const> targets, Bindings bindings,
                    const EvalOptions& options) {
  return Evaluator(std::move(bindings), options).run(targets);
}

Tensor constantOf(const Value* value) {
  if (!isComputable(value)) return {};
  if (value->constant()) return value->constant();
  Bindings known;
  for (Values pending{value}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    if (!next) continue;
    if (next->constant()) {
      known[next] = next->constant();
    } else {
      pending.insert(pending.end(), next->producer()->inputs().begin(),
                     next->producer()->inputs().end());
    }
  }
  return evaluate({&value, 1}, std::move(known), {.portable = true}).results[0];
}

Tensor fillerOf(const Node& layer) {
  const Value* filler = layer.input(ops::fillerIndexOf(layer).value());
  return filler ? constantOf(filler) : Tensor::scalar(DType::Float32, 0);
}

}  // namespace ceras
