// A call of a local function  =>  its body
// If(constant)                =>  the branch that it takes
#include "common/match.hpp"
#include "ir/graph.hpp"
#include "passes.hpp"

namespace ceras::passes {
namespace {

Rewrite inlineGraph(const Node& node, const Graph& graph, Patch::Refs arguments) {
  if (graph.impossible) return decline("invalid-body", "its body cannot run on these inputs");
  if (graph.foreign) return decline("not-in-opset", "its body needs the opsets of its function");
  if (node.outputs().empty()) return NoMatch();
  Patch patch;
  const Patch::Refs results = patch.addGraph(std::make_shared<const Graph>(graph.clone()),
                                             std::move(arguments), node.name() + "/");
  for (size_t i = 0; i < node.outputs().size(); ++i) patch.replace(node.output(i), results[i]);
  return patch;
}

Rewrite inlineCall(const Node& node) {
  const Graph* body = GraphNode::of(node).body.get();
  if (!body || node.domain() == kCustomDomain) return NoMatch();  // The user asked for that layer.
  Patch::Refs arguments = operandsOf(node);
  arguments.resize(body->inputs().size());
  return inlineGraph(node, *body, arguments);
}

Rewrite inlineTakenBranch(const Node& candidate) {
  const GraphNode& node = GraphNode::of(candidate);
  const auto condition =
      node.isStandard("If") && node.input(0) ? scalarOf(node.input(0)) : std::nullopt;
  const Subgraph* branch =
      condition ? node.subgraph(*condition != 0 ? "then_branch" : "else_branch") : nullptr;
  if (!branch || !branch->graph->inputs().empty() ||
      branch->graph->outputs().size() != node.outputs().size())
    return NoMatch();
  const auto captured = node.captured(*branch);
  return inlineGraph(node, *branch->graph, {captured.begin(), captured.end()});
}

}  // namespace

std::vector<Rule> inliningRules() {
  return {{"inline-call", {}, inlineCall}, {"inline-if", {}, inlineTakenBranch}};
}

}  // namespace ceras::passes
