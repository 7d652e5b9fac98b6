// The one way to change a model: by rules, or by an edit that says what it does to the numbers.
// Checks, the log and the lineage hear of every change from here.
#pragma once

#include "rewrite/driver.hpp"
#include "rewrite/lineage.hpp"

namespace ceras {

/// What the passes have to tell.
struct PassLog {
  std::vector<PassRecord> records;
  std::vector<std::string> warnings;
  /// Lines for the summary.
  std::vector<std::string> notes;
  /// Whether anything changed the numbers by more than rounding.
  bool approximated = false;
};

/// A patch that a step has chosen a layer for. It replaces one value.
struct PlannedPatch {
  const Node* root;
  /// Is called when the patches of earlier layers have been committed.
  std::function<Patch()> make;
  /// Sees the replacement while the old layers are still there.
  std::function<void(const Value&)> staged;
};

class Rewriter final : public PassContext, PipelineObserver {
 public:
  explicit Rewriter(Model& model) : model_(model) {}
  /// Every context is one. Built-in steps need more of it than the installed header has.
  static Rewriter& of(PassContext& context) { return static_cast<Rewriter&>(context); }

  const Model& model() const { return model_; }
  /// `checker` sees each change before it is made, until another or null takes its place.
  void checkWith(PipelineObserver* checker) { checker_ = checker; }
  /// A lineage holds on to old weights, so only work on data asks for one.
  void keepLineage() { lineage_.emplace(model_); }
  Lineage* lineage() { return lineage_ ? &*lineage_ : nullptr; }

  /// Runs the stage's rules, and then its passes' whole-model steps. Where it has both, they take
  /// turns until the steps apply nothing.
  void run(const Stage& stage);
  /// Only the rules. `listener` hears of each patch after the checker.
  void runRules(const Stage& stage, const Maker& maker = {}, PipelineObserver* listener = nullptr);
  /// Applies them as an exact rule of that name.
  void commit(const std::string& pass, const std::string& rule,
              const std::vector<PlannedPatch>& patches);
  /// For a change in place, which no patch can express.
  void edit(const Edit& edit, const std::function<void(Model&)>& change);
  /// The same in one of the model's graphs. `prove` becomes the edit's.
  void edit(const Graph& graph, Edit edit,
            const std::function<void(Graph&, const Edit::Prover&)>& prove,
            const std::function<void(Graph&)>& change);
  /// Call after the last change, and also after a check has thrown.
  void finish();

  std::vector<const Node*> nodes() const override;
  std::vector<const Value*> inputs() const override;
  std::vector<const Value*> outputs() const override;
  size_t apply(std::vector<Rule> rules) override;
  void warn(std::string text) override { log.warnings.push_back(std::move(text)); }
  void note(std::string text) override { log.notes.push_back(std::move(text)); }

  PassLog log;

 private:
  void beforeStage(const Model& model, const Stage& stage) override;
  void beforeCommit(const PendingRewrite& rewrite) override;
  void turnedDown(const PendingRewrite& rewrite, const Refusal& refusal) override;
  void noteEffect(Effect effect);

  Model& model_;
  PipelineObserver* checker_ = nullptr;
  PipelineObserver* listener_ = nullptr;
  std::optional<Lineage> lineage_;
  /// The pass whose whole-model step is running, and how many rewrites the steps have applied.
  const Pass* stepping_ = nullptr;
  size_t applied_ = 0;
};

}  // namespace ceras
