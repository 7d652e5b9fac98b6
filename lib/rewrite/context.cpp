#include "rewrite/context.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace ceras {
namespace {

/// Keeps the log and the lineage up to date, and passes everything on.
class Tracer : public PipelineObserver {
 public:
  explicit Tracer(const PassContext& context)
      : next_(*context.observer), log_(context.log), lineage_(context.lineage) {}

  void beforeStage(const Model& model, const Stage& stage) override {
    next_.beforeStage(model, stage);
  }
  void beforeCommit(const PendingRewrite& rewrite) override {
    next_.beforeCommit(rewrite);
    note(rewrite.rule.effect());
    if (lineage_) lineage_->follow(rewrite.patch);
  }
  void beforeEdit(const Model& model, const Edit& edit) override {
    next_.beforeEdit(model, edit);
    note(edit.effect);
    if (lineage_) lineage_->settle();
  }
  void turnedDown(const PendingRewrite& rewrite, const Refusal& refusal) override {
    next_.turnedDown(rewrite, refusal);
  }

 private:
  void note(Effect effect) {
    if (effect != Effect::Approximation) return;
    log_.approximated = true;
    if (lineage_) lineage_->begin();
  }

  PipelineObserver& next_;
  PassLog& log_;
  Lineage* lineage_;
};

/// Returns whether the rules have to look again.
bool runSteps(const Stage& stage, PassContext& context) {
  bool again = false;
  for (const Pass* pass : stage) {
    if (!pass->wholeModel) continue;
    const auto rewrites = [&] {
      return pass->rules.empty() ? 0 : recordOf(context.log.records, pass->name).rewrites;
    };
    const size_t before = rewrites();
    pass->wholeModel(context);
    again = again || rewrites() != before;
  }
  return again;
}

}  // namespace

void runStages(const std::vector<Stage>& stages, PassContext context) {
  Tracer tracer(context);
  context.observer = &tracer;
  for (const Stage& stage : stages) {
    Stage withRules = stage;
    std::erase_if(withRules,
                  [](const Pass* pass) { return pass->rules.empty() && pass->wholeModel; });
    do {
      withContext([&] { return context.model.files.at(0); },
                  [&] {
                    if (!withRules.empty())
                      runPipeline(context.model, {withRules}, tracer, context.log.records);
                  });
    } while (runSteps(stage, context));
  }
  if (context.lineage) context.lineage->settle();
}

}  // namespace ceras
