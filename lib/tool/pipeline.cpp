#include "tool/pipeline.hpp"

#include <algorithm>
#include <utility>

#include "formats/npy.hpp"
#include "rewrite/activations.hpp"
#include "support/memory.hpp"
#include "support/text.hpp"
#include "target/fit.hpp"
#include "tool/run/inputs.hpp"

namespace ceras {
namespace {

/// Without --verify, built-in passes are trusted. Exact rules are checked, and a user's must be
/// checkable.
class RuleChecker : public PipelineObserver {
 public:
  explicit RuleChecker(const Progress& progress) : progress_(progress) {}

  void beforeStage(const Model& model, const Stage& /*stage*/) override {
    if (rule && !rule->approximate) sizes_ = withDeclaredSizes({}, model.graph);
  }

  void beforeCommit(const PendingRewrite& rewrite) override {
    progress_(rewrite.pass.name + ": " + rewrite.root.name());
    if (!rule || rule->approximate) return;
    const RewriteVerdict verdict = checkRewrite(rewrite.patch, sizes_, false);
    if (verdict.gap && !rule->isFromLibrary)
      fail<CheckFailed>("{} could not be checked at {}: {}", nameOf(rewrite.pass, rewrite.rule),
                        rewrite.root.describe(), verdict.gap->message);
    expectNoDifference(rewrite, verdict);
  }

  /// Null for a built-in pass.
  const rules::UserRule* rule = nullptr;

 private:
  const Progress& progress_;
  Sightings sizes_;
};

class StepRunner {
 public:
  StepRunner(const Job& job, Model& model, const Progress& progress, Outcome& outcome)
      : job_(job), model_(model), outcome_(outcome), checker_(progress) {
    if (job.verify) verifier_.emplace(model, loadSamples(job.samples, model.graph), progress);
  }

  void run(const target::Target* target) {
    try {
      for (const Step& step : job_.steps) {
        if (step.rules.empty()) {
          withContext([&] { return job_.input; }, [&] { runStage(step.passes); });
        } else {
          runRuleFile(rules::loadRules(step.rules, model_));
        }
      }
      if (job_.fit) fit(*target);
      if (verifier_) verifier_->finish(model_);
    } catch (const CheckFailed& failure) {
      outcome_.failure = failure.what();
      forEachGraph(model_.graph, [](Graph& graph) { graph.compact(); });
      rejoinActivations(model_, fused_);
      makeNamesUnique(model_.graph);
    }
    if (!verifier_) return;
    outcome_.verification = verifier_->result();
    if (!outcome_.failure.empty()) {
      outcome_.verification->status = Verification::Status::Failed;
    } else if (outcome_.verification->status == Verification::Status::Incomplete) {
      outcome_.failure = "not every rewrite could be checked";
    }
  }

 private:
  PipelineObserver& observer() {
    return verifier_ ? static_cast<PipelineObserver&>(*verifier_) : checker_;
  }

  void runStage(const Stage& stage) {
    checker_.rule = nullptr;
    runPipeline(model_, {stage}, observer(), outcome_.passes);
  }

  rules::RuleLog runRule(const rules::UserRule& rule, const std::set<std::string>* only) {
    checker_.rule = &rule;
    return rules::applyRule(rule, model_, observer(), outcome_.passes, only);
  }

  void runRuleFile(const rules::RuleFile& file) {
    fused_ = splitActivations(model_);
    std::vector<std::string> idle;
    for (const rules::UserRule& rule : file.rules) {
      const rules::RuleLog log = runRule(rule, nullptr);
      std::string nearest = fmt::format("; the model has no {}", rule.pattern.root().text);
      if (log.nearest.progress >= 0)
        nearest =
            fmt::format("; the nearest miss is at '{}': {}", log.nearestLayer, log.nearest.reason);
      if (rule.expected && *rule.expected != std::ssize(log.sites)) {
        fail<CheckFailed>("{} expects {} matches, but has {}{}", rule.origin, *rule.expected,
                          log.sites.size(),
                          *rule.expected > std::ssize(log.sites) &&
                                  (log.sites.empty() || log.nearest.progress >= 0)
                              ? nearest
                              : "");
      }
      if (log.sites.empty() && !rule.expected)
        idle.push_back(fmt::format("{} matches nothing{}", rule.origin, nearest));
    }
    // The rules of one library entry are spellings of one idea, so most have nothing to do.
    if (file.rules.empty() || !file.rules[0].isFromLibrary || idle.size() == file.rules.size())
      outcome_.warnings.insert(outcome_.warnings.end(), idle.begin(), idle.end());
    rejoinActivations(model_, std::exchange(fused_, {}));
  }

  /// Ends because each application lowers the work on the CPU.
  void fit(const target::Target& target) {
    fused_ = splitActivations(model_);
    for (bool moved = true; moved;) {
      moved = false;
      for (const rules::LibraryEntry& entry : rules::library()) {
        const std::string name(entry.name);
        for (const rules::UserRule& rule : rules::rulesOf(entry, model_).rules) {
          if (rule.approximate && !job_.allowApproximate) continue;
          const target::Gains gains = target::gainsOf(rule, model_, target);
          const size_t count = gains.roots.empty() ? 0 : runRule(rule, &gains.roots).sites.size();
          if (count > 0) outcome_.fitted[name] += count;
          moved = moved || count > 0;
        }
      }
    }
    rejoinActivations(model_, std::exchange(fused_, {}));
  }

  const Job& job_;
  Model& model_;
  Outcome& outcome_;
  /// The results of the activations that are split off while rules run.
  std::set<std::string> fused_;
  RuleChecker checker_;
  std::optional<Verifier> verifier_;
};

}  // namespace

std::vector<Sample> loadSamples(const std::string& path, const Graph& graph) {
  if (path.empty()) return {};
  const auto file = InputFile::open(path);
  return withContext([&] { return path; },
                     [&] { return samplesFrom(graph, readArrays(file, inputNames(graph))); });
}

void runSteps(const Job& job, Model& model, const target::Target* target, const Progress& progress,
              Outcome& outcome) {
  const auto& inputs = model.graph.inputs();
  const bool dynamic = std::any_of(inputs.begin(), inputs.end(),
                                   [](const Value* input) { return !input->type().isStatic(); });
  try {
    StepRunner(job, model, progress, outcome).run(target);
  } catch (const OutOfMemory& purpose) {
    const bool shrunk = dynamic || !job.inputShapes.empty();
    fail("{}: out of memory for {}{}", job.input, purpose.what(),
         !job.samples.empty() ? "; give fewer or smaller --samples"
         : shrunk             ? "; give a smaller --input-shape"
         : job.verify         ? "; without --verify the model is not run"
                              : "");
  }
}

}  // namespace ceras
