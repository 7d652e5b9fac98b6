#include "rewrite/driver.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/contents.hpp"
#include "ops/infer.hpp"
#include "ops/opsets.hpp"
#include "rewrite/activations.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// The rules of one sweep, indexed by the operator that they start from.
class RuleSet {
 public:
  explicit RuleSet(std::vector<Rule> rules) : rules_(std::move(rules)) {}

  const std::vector<const Rule*>& rootedAt(const Node& node) {
    auto [entry, isNew] = byOp_.try_emplace(node.op());
    for (size_t i = 0; isNew && i < rules_.size(); ++i) {
      if (rules_[i].roots.empty() ||
          (node.op() && node.is(node.op()->key()) && names(rules_[i], node.op()->key())))
        entry->second.push_back(&rules_[i]);
    }
    return entry->second;
  }

  bool anyNames(const Node& node) const {
    return std::any_of(rules_.begin(), rules_.end(),
                       [&](const Rule& r) { return names(r, node.type()); });
  }

 private:
  static bool names(const Rule& rule, const std::string& type) {
    return std::find(rule.roots.begin(), rule.roots.end(), type) != rule.roots.end();
  }

  std::vector<Rule> rules_;
  std::unordered_map<const OpDef*, std::vector<const Rule*>> byOp_;
};

class Driver {
 public:
  Driver(Model& model, PipelineObserver& observer, const Maker& maker)
      : model_(model),
        observer_(observer),
        maker_(maker),
        budget_(maker.author == Author::Program ? mostRewritesOf(model) : SIZE_MAX) {}

  /// Returns whether anything changed.
  bool run(const Pass& pass, PassRecord& record) {
    pass_ = &pass;
    record_ = &record;
    const size_t before = record.rewrites;
    for (size_t last = SIZE_MAX; last != record.rewrites;) {
      if (pass.removesDeadCode) record.rewrites += removeDeadCode(model_);
      last = record.rewrites;
      record.remarks.clear();
      sweep(model_.graph);
    }
    return record.rewrites != before;
  }

 private:
  /// Rules that fire this close to the end of the budget are named as the culprits.
  static constexpr size_t kLastRewrites = 100;

  /// Visits the nodes in order, so a rule sees final types and rewritten producers. New nodes
  /// are visited at once, which lets a chain collapse in one sweep.
  void sweep(Graph& graph) {
    if (graph.impossible) return;
    const size_t before = staged_;
    RuleSet rules(pass_->rules);
    std::list<GraphNode>& nodes = graph.nodes();
    for (auto at = nodes.begin(); at != nodes.end();) {
      const auto previous = at == nodes.begin() ? nodes.end() : std::prev(at);
      if (!at->erased() && visit(graph, *at, rules)) {
        at = previous == nodes.end() ? nodes.begin() : std::next(previous);
      } else {
        ++at;
      }
    }
    if (staged_ != before) graph.compact();
  }

  bool visit(Graph& graph, GraphNode& node, RuleSet& rules) {
    if (node.stale) inferNode(graph, node);
    if (graph.impossible) return false;
    if (!node.subgraphs.empty()) {
      const size_t before = record_->rewrites;
      for (const Subgraph& subgraph : node.subgraphs) sweep(*subgraph.graph);
      if (record_->rewrites != before) pruneCaptures(graph, node);
    }
    if (!node.op() && node.domain().empty() && rules.anyNames(node))
      remark(node, {"passed-through", "its opset, attributes or outputs are not supported"});
    for (const Rule* rule : rules.rootedAt(node)) {
      Rewrite rewrite =
          withContext([&] { return culprit(*rule, node); }, [&] { return rule->rewrite(node); });
      if (auto* refusal = std::get_if<Refusal>(&rewrite)) remark(node, std::move(*refusal));
      auto* patch = std::get_if<Patch>(&rewrite);
      if (patch && apply(graph, node, *rule, std::move(*patch))) return true;
    }
    return false;
  }

  /// What no rule need think of: the result must be valid in the model's opset, and what the file
  /// says of its quantized tensors must stay true.
  std::optional<Refusal> harmOf(const StagedPatch& patch, const Rule& rule) const {
    for (const GraphNode* node : patch.nodes()) {
      if (std::string lack = lackingInOpset(*node, model_.opset()); !lack.empty())
        return Refusal{"not-in-opset", std::move(lack)};
    }
    const Value* value = patch.annotationAtStake(rule.approximate);
    if (!value) return std::nullopt;
    return Refusal{"annotated", fmt::format("'{}' has a quantization annotation", value->name())};
  }

  bool apply(Graph& graph, GraphNode& node, const Rule& rule, Patch patch) {
    ++staged_;
    const std::string layer = shownName(node);
    std::optional<StagedPatch> staged;
    try {
      staged.emplace(model_, graph, node, std::move(patch));
    } catch (const Error& error) {
      fail<CheckFailed>("{}: {}", culprit(rule, node), error.what());
    }
    const PendingRewrite pending{*pass_, rule, node, layer, *staged, maker_.author};
    if (std::optional<Refusal> harm = harmOf(*staged, rule)) {
      observer_.turnedDown(pending, *harm);
      staged.reset();
      remark(node, std::move(*harm));
      return false;
    }
    if (--budget_ < kLastRewrites) stillFiring_.insert(rule.name);
    if (budget_ == 0) {
      fail("the rewrites do not come to an end; still firing: {}",
           join(std::vector(stillFiring_.begin(), stillFiring_.end()), ", "));
    }
    observer_.beforeCommit(pending);
    staged->commit(pass_->name, maker_.id);
    for (GraphNode* added : staged->nodes()) splitActivation(model_, graph, *added);
    ++record_->rewrites;
    return true;
  }

  std::string culprit(const Rule& rule, const GraphNode& node) const {
    return fmt::format("{} at {}", nameOf(*pass_, rule, maker_.author), node.describe());
  }

  void remark(const Node& node, Refusal refusal) {
    record_->remarks.push_back(
        {pass_->name, shownName(node), std::move(refusal.code), std::move(refusal.reason)});
  }

  Model& model_;
  PipelineObserver& observer_;
  Maker maker_;
  size_t budget_;
  size_t staged_ = 0;  // Even a patch that is turned down leaves erased nodes behind.
  const Pass* pass_ = nullptr;
  PassRecord* record_ = nullptr;
  std::set<std::string> stillFiring_;
};

void checkAfter(const Pass& pass, const Graph& graph) {
  try {
    checkInvariants(graph);
  } catch (const std::logic_error& error) {
    fail<CheckFailed>("pass '{}' broke the graph: {}", pass.name, error.what());
  }
}

}  // namespace

PassRecord& recordOf(std::vector<PassRecord>& records, const std::string& pass) {
  for (PassRecord& record : records) {
    if (record.name == pass) return record;
  }
  records.push_back({pass});
  return records.back();
}

std::string nameOf(const Pass& pass, const Rule& rule, Author author) {
  return author == Author::Program ? fmt::format("pass '{}' (rule '{}')", pass.name, rule.name)
                                   : fmt::format("rule '{}'", rule.name);
}

size_t mostRewritesOf(const Model& model) {
  // Far more than any built-in pass needs; the spare ones are for inlining into a tiny graph.
  constexpr size_t kForEachNode = 20;
  constexpr size_t kSpare = 1000;
  return kForEachNode * countNodes(model.graph) + kSpare;
}

void runStage(Model& model, const Stage& stage, PipelineObserver& observer,
              std::vector<PassRecord>& records, const Maker& maker) {
  observer.beforeStage(model, stage);
  Driver driver(model, observer, maker);
  const Pass* settled = nullptr;  // The last to change anything, so it has nothing left to do.
  for (size_t next = 0; next < stage.size();) {
    const Pass& pass = *stage[next++];
    if (&pass == settled || !driver.run(pass, recordOf(records, pass.name))) continue;
    makeNamesUnique(model.graph);
    checkAfter(pass, model.graph);
    settled = &pass;
    next = 0;
  }
}

std::vector<Remark> standingRemarks(const Model& model, const std::vector<PassRecord>& records) {
  std::unordered_set<std::string_view> layers;
  forEachGraph(model.graph, [&](const Graph& graph) {
    for (const GraphNode& node : graph.nodes()) layers.insert(node.name());
  });
  std::unordered_set<std::string> said;
  std::vector<Remark> remarks;
  for (const PassRecord& record : records) {
    for (const Remark& remark : record.remarks) {
      if (layers.contains(remark.layer) && said.insert(remark.layer + '\n' + remark.reason).second)
        remarks.push_back(remark);
    }
  }
  return remarks;
}

Stage exactPasses(const PassRegistry& registry) {
  Stage stage;
  for (const Pass& pass : registry.all()) {
    if (!pass.approximate()) stage.push_back(&pass);
  }
  return stage;
}

bool Pass::approximate() const {
  return wholeModelApproximates ||
         std::any_of(rules.begin(), rules.end(), [](const Rule& rule) { return rule.approximate; });
}

void PassRegistry::add(Pass pass) {
  if (pass.name.empty() || find(pass.name)) fail("the pass name '{}' is not free", pass.name);
  passes_.push_back(std::move(pass));
}

const Pass* PassRegistry::find(std::string_view name) const {
  for (const Pass& pass : passes_) {
    if (pass.name == name) return &pass;
  }
  return nullptr;
}

}  // namespace ceras
