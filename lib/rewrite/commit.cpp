#include "rewrite/commit.hpp"

#include <algorithm>
#include <utility>

#include "ir/dtype.hpp"
#include "ops/bind.hpp"
#include "ops/infer.hpp"
#include "rewrite/activations.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

bool isDead(const GraphNode& node) {
  const auto unused = [](const Value* result) {
    return result->uses().empty() && !GraphValue::of(result)->annotated;
  };
  return !node.erased() && (node.op() || node.body || node.domain().empty()) &&
         std::all_of(node.outputs().begin(), node.outputs().end(), unused);
}

void addProducer(Graph& graph, const Value* value, std::vector<GraphNode*>& nodes) {
  if (value && value->producer()) nodes.push_back(&graph.edit(*value->producer()));
}

/// Moves the smaller set into the larger, so that a long chain of rewrites stays linear.
void mergeOrigins(std::set<std::string>& into, GraphNode& from) {
  if (from.origins.empty()) from.origins.insert(from.name());
  if (into.size() < from.origins.size()) into.swap(from.origins);
  into.merge(from.origins);
}

size_t removeDeadNodes(Graph& graph) {
  size_t removed = 0;
  std::vector<GraphNode*> nodes;
  for (GraphNode& node : graph.nodes()) nodes.push_back(&node);
  for (GraphNode* node : nodes) {
    if (node->erased() || node->subgraphs.empty()) continue;
    for (const Subgraph& subgraph : node->subgraphs) removed += removeDeadNodes(*subgraph.graph);
    pruneCaptures(graph, *node);
  }
  removed += eraseDead(graph, std::move(nodes)).size();
  removed += graph.releaseUnusedWeights();
  graph.compact();
  return removed;
}

size_t removeDeadFunctions(Model& model) {
  std::set<const Function*> called;
  std::vector<const Graph*> pending{&model.graph};
  while (!pending.empty() && !model.functions.empty()) {
    const Graph& next = *pending.back();
    pending.pop_back();
    forEachGraph(next, [&](const Graph& graph) {
      for (const GraphNode& node : graph.nodes()) {
        const Function* function = model.callee(node);
        if (function && called.insert(function).second) pending.push_back(&function->body);
      }
    });
  }
  return std::erase_if(model.functions, [&](const auto& f) { return !called.contains(f.get()); });
}

}  // namespace

StagedPatch::StagedPatch(const Model& model, Graph& graph, GraphNode& root, Patch patch)
    : StagedPatch(model, graph, root) {  // Delegates, so that a throw below runs the destructor.
  for (Patch::Addition& addition : patch.additions_) {
    Values operands;
    for (const Patch::Ref& input : addition.inputs) operands.push_back(resolve(input));
    results_.push_back(stage(addition, operands));
  }
  if (patch.replacements_.empty()) fail("the patch replaces nothing");
  for (const auto& [old, ref] : patch.replacements_) {
    const Value* replacement = resolve(ref);
    if (!old || !old->producer() || !replacement || old == replacement)
      fail("a patch must replace the result of a layer with another value");
    if (contradicts(old->type(), replacement->type())) {
      fail("'{}' is {}, but its replacement is {}", old->name(), old->type().str(),
           replacement->type().str());
    }
    replacements_.push_back({old, replacement});
  }
}

StagedPatch::~StagedPatch() {
  if (committed_) return;
  for (const Value* weight : std::exchange(unnamed_, {})) graph_.releaseIfUnused(weight);
  eraseDead(graph_, nodes_);
}

const Value* StagedPatch::annotationAtStake(bool approximate) const {
  const auto annotated = [](const Value* value) {
    return value && GraphValue::of(value)->annotated;
  };
  std::set<const Value*> replaced;
  std::set<const Value*> stillRead;
  std::vector<const Node*> candidates;
  for (const auto& [old, replacement] : replacements_) {
    if (annotated(old) && (approximate || !unnamed_.contains(replacement))) return old;
    replaced.insert(old);
    stillRead.insert(replacement);
    candidates.push_back(old->producer());
  }
  for (const GraphNode* node : nodes_) stillRead.insert(node->reads().begin(), node->reads().end());
  std::set<const Node*> dead;
  const auto vanishes = [&](const Value* value) {
    const auto isGone = [&](const Use& use) { return dead.contains(use.node); };
    return replaced.contains(value) ||
           (!stillRead.contains(value) &&
            std::all_of(value->uses().begin(), value->uses().end(), isGone));
  };
  while (!candidates.empty()) {
    const GraphNode* node = &GraphNode::of(*candidates.back());
    candidates.pop_back();
    if (!std::all_of(node->outputs().begin(), node->outputs().end(), vanishes) ||
        !dead.insert(node).second)
      continue;
    for (const Value* result : node->outputs()) {
      if (annotated(result) && !replaced.contains(result)) return result;
    }
    for (const Value* read : node->reads()) {
      if (annotated(read) && read->constant() && !stillRead.contains(read)) return read;
      if (read && read->producer()) candidates.push_back(read->producer());
    }
  }
  return nullptr;
}

const Value* StagedPatch::resolve(const Patch::Ref& ref) const {
  return ref.addition_ < 0 ? ref.value_ : results_.at(ref.addition_).at(ref.result_);
}

Values StagedPatch::stage(Patch::Addition& addition, const Values& operands) {
  if (addition.constant) {
    const std::string name = addition.name.empty() ? root_.name() + ".constant" : addition.name;
    return {*unnamed_.insert(graph_.addWeight(name, std::move(addition.constant))).first};
  }
  const size_t firstNew = nodes_.size();
  Values results;
  if (addition.graph) {
    results = graph_.splice(*addition.graph, operands, &root_);
    for (const Value* result : results) {
      if (result && GraphValue::of(result)->kind == GraphValue::Kind::Weight &&
          std::find(operands.begin(), operands.end(), result) == operands.end())
        unnamed_.insert(result);
    }
    const auto end = Graph::positionOf(root_);
    for (auto at = std::prev(end, std::ssize(addition.graph->nodes())); at != end; ++at) {
      at->rename(addition.name + at->name());
      for (const Value* result : at->outputs()) {
        if (!result->name().empty()) graph_.edit(*result).rename(addition.name + result->name());
        graph_.edit(*result).declared = nullptr;
        graph_.edit(*result).annotated = false;
      }
      nodes_.push_back(&*at);
    }
  } else {
    const OpDef* op = model_.ops->find(addition.type, model_.opset());
    if (!op) fail("opset {} has no operator '{}'", model_.opset(), addition.type);
    const std::string name = addition.name.empty() ? root_.name() + "/" + op->name : addition.name;
    GraphNode& node = graph_.addNode(name, op->name, {}, addition.results, &root_);
    nodes_.push_back(&node);
    defineNode(graph_, node, *op, std::move(addition.attrs), operands, model_.opset());
    for (const Value* result : node.outputs()) graph_.edit(*result).rename(name + "_output");
    results.assign(node.outputs().begin(), node.outputs().end());
  }
  for (GraphNode* node : std::span(nodes_).subspan(firstNew)) {
    inferNode(graph_, *node);
    unnamed_.insert(node->outputs().begin(), node->outputs().end());
  }
  return results;
}

void StagedPatch::redirect(const Replacement& replacement) {
  GraphValue& old = graph_.edit(*replacement.old);
  GraphValue* value = &graph_.edit(*replacement.replacement);
  const bool fresh = unnamed_.erase(value) > 0;
  if (!fresh && needsAlias(&old, value)) {
    GraphNode& alias = graph_.addNode(old.name(), "Identity", {}, 1, &root_);
    if (const OpDef* op = model_.ops->find("Identity", model_.opset())) alias.bind(*op);
    Graph::connect(alias, {value});
    inferNode(graph_, alias);
    nodes_.push_back(&alias);
    value = alias.result();
  }
  if (fresh || old.isGraphOutput()) {
    value->rename(old.name());
    value->declared = old.declared;
    value->fused = value->fused || (fresh && old.fused);
    value->annotated = std::exchange(old.annotated, false);
  }
  // A rewrite may move a fused activation before the layers that cut or join its result.
  for (GraphNode* node : old.fused ? nodes_ : std::vector<GraphNode*>()) {
    if (node->type() == old.producer()->type()) node->result()->fused = true;
  }
  graph_.replaceUses(&old, value);
}

void StagedPatch::commit(const std::string& pass, RuleId rule) {
  committed_ = true;
  std::set<const Value*> newWeights;
  for (const Value* value : unnamed_) {
    if (!value->producer()) newWeights.insert(value);
  }
  std::vector<GraphNode*> candidates;
  for (const Replacement& replacement : replacements_) {
    redirect(replacement);
    addProducer(graph_, replacement.old, candidates);
  }
  for (const Value* weight : newWeights) graph_.releaseIfUnused(weight);
  candidates.insert(candidates.end(), nodes_.begin(), nodes_.end());
  inheritOrigins(eraseDead(graph_, std::move(candidates)), pass, rule);
}

void StagedPatch::inheritOrigins(const std::vector<GraphNode*>& erased, const std::string& pass,
                                 RuleId rule) {
  std::erase_if(nodes_, [](const GraphNode* node) { return node->erased(); });
  if (nodes_.empty()) return;
  std::map<std::string_view, GraphNode*> byName;
  for (GraphNode* node : nodes_) byName.emplace(node->name(), node);
  const std::string rootOrigin = root_.origins.empty() ? root_.name() : *root_.origins.begin();
  for (GraphNode* old : erased) {
    if (old->is("Constant")) continue;
    const auto namesake = byName.find(old->name());
    if (namesake != byName.end()) namesake->second->notes = old->notes;
    mergeOrigins((namesake != byName.end() ? namesake->second : nodes_.back())->origins, *old);
  }
  for (GraphNode* node : nodes_) {
    if (node->origins.empty()) node->origins.insert(rootOrigin);
    node->markRewrittenBy(pass, rule);
    if (!hostOf(*node)) continue;
    GraphNode& host = graph_.edit(*hostOf(*node));
    host.markRewrittenBy(pass, rule);
    host.origins.insert(node->origins.begin(), node->origins.end());
  }
}

bool needsAlias(const Value* old, const Value* replacement) {
  return old->isGraphOutput() && (!replacement->producer() || replacement->isGraphOutput());
}

std::vector<GraphNode*> eraseDead(Graph& graph, std::vector<GraphNode*> candidates) {
  std::vector<GraphNode*> erased;
  while (!candidates.empty()) {
    GraphNode* node = candidates.back();
    candidates.pop_back();
    if (!isDead(*node)) continue;
    for (const Value* read : node->reads()) addProducer(graph, read, candidates);
    graph.erase(*node);
    erased.push_back(node);
  }
  return erased;
}

void pruneCaptures(Graph& graph, GraphNode& node) {
  const std::set<const Value*> reads(node.reads().begin(), node.reads().end());
  Graph::dropUnusedCaptures(node);
  std::vector<GraphNode*> producers;
  for (const Value* read : reads) {
    addProducer(graph, read, producers);
    graph.releaseIfUnused(read);
  }
  eraseDead(graph, std::move(producers));
}

size_t removeDeadCode(Model& model) {
  const size_t nodes = removeDeadNodes(model.graph);
  return nodes + removeDeadFunctions(model);
}

}  // namespace ceras
