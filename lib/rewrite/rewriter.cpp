#include "rewrite/rewriter.hpp"

#include <algorithm>
#include <utility>

#include "support/text.hpp"

namespace ceras {

void Rewriter::run(const Stage& stage) {
  Stage withRules = stage;
  std::erase_if(withRules,
                [](const Pass* pass) { return pass->rules.empty() && pass->wholeModel; });
  const Pass* looping = nullptr;
  const size_t most = applied_ + mostRewritesOf(model_);
  for (size_t before = SIZE_MAX; std::exchange(before, applied_) != applied_;) {
    if (applied_ > most) fail("the step of pass '{}' does not come to an end", looping->name);
    if (!withRules.empty())
      withContext([&] { return model_.files.at(0); }, [&] { runRules(withRules); });
    for (const Pass* pass : stage) {
      stepping_ = pass;
      const size_t sofar = applied_;
      if (pass->wholeModel) pass->wholeModel(*this);
      if (applied_ != sofar) looping = pass;
    }
    if (withRules.empty()) return;
  }
}

void Rewriter::runRules(const Stage& stage, const Maker& maker, PipelineObserver* listener) {
  listener_ = listener;
  runStage(model_, stage, *this, log.records, maker);
  listener_ = nullptr;
}

size_t Rewriter::apply(std::vector<Rule> rules) {
  const Pass pass{.name = stepping_->name, .rules = std::move(rules)};
  if (pass.approximate() && !stepping_->approximate())
    fail("pass '{}' applies an approximate rule, so it must set 'wholeModelApproximates'",
         pass.name);
  const size_t before = recordOf(log.records, pass.name).rewrites;
  runRules({&pass});
  const size_t count = recordOf(log.records, pass.name).rewrites - before;
  applied_ += count;
  return count;
}

void Rewriter::commit(const std::string& pass, const std::string& rule,
                      const std::vector<PlannedPatch>& patches) {
  struct Pending : PipelineObserver {
    void beforeCommit(const PendingRewrite& rewrite) override {
      last->staged(*rewrite.patch.replacements()[0].replacement);
    }
    std::unordered_map<const Node*, const PlannedPatch*> byRoot;
    const PlannedPatch* last = nullptr;
  } pending;
  for (const PlannedPatch& patch : patches) pending.byRoot[patch.root] = &patch;
  const auto rewrite = [&](const Node& node) -> Rewrite {
    const auto entry = pending.byRoot.extract(&node);
    if (!entry) return NoMatch();
    pending.last = entry.mapped();
    return pending.last->make();
  };
  if (patches.empty()) return;
  if (lineage_) lineage_->settle();
  const Pass planned{.name = pass, .rules = {{rule, {}, rewrite}}};
  runRules({&planned}, {}, &pending);
}

void Rewriter::edit(const Edit& edit, const std::function<void(Model&)>& change) {
  if (checker_) checker_->beforeEdit(model_, edit);
  noteEffect(edit.effect);
  if (lineage_) lineage_->settle();
  change(model_);
}

void Rewriter::edit(const Graph& graph, Edit edit,
                    const std::function<void(Graph&, const Edit::Prover&)>& prove,
                    const std::function<void(Graph&)>& change) {
  auto& own = const_cast<Graph&>(graph);  // It is a part of `model_`.
  edit.prove = [&](const Edit::Prover& prover) { prove(own, prover); };
  this->edit(edit, [&](Model&) { change(own); });
}

void Rewriter::finish() {
  forEachGraph(model_.graph, [](Graph& graph) { graph.compact(); });
  makeNamesUnique(model_.graph);
  if (lineage_) lineage_->settle();
}

std::vector<const Node*> Rewriter::nodes() const {
  std::vector<const Node*> nodes;
  for (const GraphNode& node : model_.graph.nodes()) nodes.push_back(&node);
  return nodes;
}

std::vector<const Value*> Rewriter::inputs() const {
  return {model_.graph.inputs().begin(), model_.graph.inputs().end()};
}

std::vector<const Value*> Rewriter::outputs() const {
  return {model_.graph.outputs().begin(), model_.graph.outputs().end()};
}

void Rewriter::beforeStage(const Model& model, const Stage& stage) {
  if (checker_) checker_->beforeStage(model, stage);
}

void Rewriter::beforeCommit(const PendingRewrite& rewrite) {
  if (checker_) checker_->beforeCommit(rewrite);
  noteEffect(rewrite.rule.effect());
  if (lineage_) lineage_->follow(rewrite.patch);
  if (listener_) listener_->beforeCommit(rewrite);
}

void Rewriter::turnedDown(const PendingRewrite& rewrite, const Refusal& refusal) {
  if (listener_) listener_->turnedDown(rewrite, refusal);
}

void Rewriter::noteEffect(Effect effect) {
  if (effect != Effect::Approximation) return;
  log.approximated = true;
  if (lineage_) lineage_->begin();
}

}  // namespace ceras
