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
      fail<CheckFailed>("{} could not be checked at {}: {}",
                        nameOf(rewrite.pass, rewrite.rule, rewrite.author), rewrite.root.describe(),
                        verdict.gap->message);
    expectNoDifference(rewrite, verdict);
  }

 private:
  const Progress& progress_;
  const Graph* graph_ = nullptr;
  std::optional<Sightings> sizes_;
};

}  // namespace

CheckedRun runChecked(Rewriter& rewriter, const Checks& checks, const std::function<void()>& work) {
  RuleChecker checker(checks.progress);
  std::optional<Verifier> verifier;
  rewriter.checkWith(&checker);
  if (checks.verify) {
    rewriter.checkWith(&verifier.emplace(
        rewriter.model(), checks.samples ? samplesFrom(*checks.samples) : std::vector<Sample>(),
        checks.progress));
  }
  CheckedRun run;
  try {
    work();
    if (verifier) verifier->finish(rewriter.model());
  } catch (const CheckFailed& failure) {
    run.failure = failure.what();
  }
  rewriter.checkWith(nullptr);
  rewriter.finish();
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
