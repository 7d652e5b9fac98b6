#include "verify/checked_run.hpp"

#include "support/text.hpp"

namespace ceras {
namespace {

class RuleChecker : public PipelineObserver {
 public:
  explicit RuleChecker(const Progress& progress) : progress_(progress) {}

  void beforeStage(const Model& model, const Stage& /*stage*/) override {
    graph_ = &model.graph;
    sizes_.reset();
  }

  void beforeCommit(const PendingRewrite& rewrite) override {
    progress_(rewrite.pass.name + ": " + rewrite.root.name());
    if (rewrite.author == Author::Program || rewrite.rule.approximate) return;
    if (!sizes_) sizes_ = withDeclaredSizes({}, *graph_);
    const RewriteVerdict verdict = checkRewrite(rewrite.patch, *sizes_, rewrite.rule.effect());
    if (verdict.gap && rewrite.author == Author::User)
      fail<CheckFailed>("{} could not be checked at {}: {}", nameOf(rewrite.pass, rewrite.rule),
                        rewrite.root.describe(), verdict.gap->message);
    expectNoDifference(rewrite, verdict);
  }

 private:
  const Progress& progress_;
  const Graph* graph_ = nullptr;
  std::optional<Sightings> sizes_;
};

}  // namespace

CheckedRun runChecked(const std::vector<Stage>& stages, PassContext context, bool verify) {
  RuleChecker checker(context.progress);
  std::optional<Verifier> verifier;
  context.observer = &checker;
  if (verify) {
    context.observer = &verifier.emplace(
        context.model, context.samples ? samplesFrom(*context.samples) : std::vector<Sample>(),
        context.progress);
  }
  CheckedRun run;
  try {
    runStages(stages, context);
    if (verifier) verifier->finish(context.model);
  } catch (const CheckFailed& failure) {
    run.failure = failure.what();
    forEachGraph(context.model.graph, [](Graph& graph) { graph.compact(); });
    makeNamesUnique(context.model.graph);
  }
  if (!verifier) return run;
  run.verification = verifier->result();
  if (!run.failure.empty()) {
    run.verification->status = Verification::Status::Failed;
  } else if (run.verification->status == Verification::Status::Incomplete) {
    run.failure = "not every rewrite could be checked";
  }
  return run;
}

}  // namespace ceras
