#include "tool/pipeline.hpp"

#include "formats/npy.hpp"
#include "rewrite/activations.hpp"
#include "support/text.hpp"
#include "target/fit.hpp"

namespace ceras {
namespace {

/// Without --verify, built-in passes are trusted and users' exact rules are not.
class RuleChecker : public PipelineObserver {
 public:
  explicit RuleChecker(const Progress& progress) : progress_(progress) {}

  void beforeCommit(const PendingRewrite& rewrite) override {
    progress_(rewrite.pass.name + ": " + rewrite.root.name());
    if (!checks || rewrite.rule.approximate) return;
    const RewriteVerdict verdict = checkRewrite(rewrite.patch, {}, false);
    if (!verdict.gap.empty())
      fail<CheckFailed>("{} could not be checked at {}: {}", nameOf(rewrite.pass, rewrite.rule),
                        rewrite.root.describe(), verdict.gap);
    expectNoDifference(rewrite, verdict);
  }

  bool checks = false;

 private:
  const Progress& progress_;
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
          withContext([&] { return job_.input; }, [&] { runStage(step.passes, false); });
        } else {
          runRuleFile(rules::loadRules(step.rules, model_));
        }
      }
      if (job_.fit) fit(*target);
      if (verifier_) verifier_->finish(model_);
    } catch (const CheckFailed& failure) {
      outcome_.failure = failure.what();
      forEachGraph(model_.graph, [](Graph& graph) { graph.compact(); });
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
  void runStage(const Stage& stage, bool isUsers) {
    checker_.checks = isUsers;
    runPipeline(model_, {stage}, verifier_ ? static_cast<PipelineObserver&>(*verifier_) : checker_,
                outcome_.passes);
  }

  rules::RuleLog runRule(const rules::UserRule& rule, const std::set<std::string>* only) {
    rules::RuleLog log;
    const Pass pass = rules::passOf(rule, model_, log, only);
    runStage({&pass}, true);
    return log;
  }

  void runRuleFile(const rules::RuleFile& file) {
    const std::set<std::string> fused = splitActivations(model_);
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
    if (!file.isFromLibrary || idle.size() == file.rules.size())
      outcome_.warnings.insert(outcome_.warnings.end(), idle.begin(), idle.end());
    rejoinActivations(model_, fused);
  }

  /// Ends because each application lowers the work on the CPU.
  void fit(const target::Target& target) {
    const std::set<std::string> fused = splitActivations(model_);
    for (bool moved = true; moved;) {
      moved = false;
      for (const rules::LibraryEntry& entry : rules::library()) {
        const std::string name(entry.name);
        for (const rules::UserRule& rule : rules::parseRules(entry.json, name, model_).rules) {
          if (rule.approximate && !job_.allowApproximate) continue;
          const target::Gains gains = target::gainsOf(rule, model_, target);
          const size_t count = gains.roots.empty() ? 0 : runRule(rule, &gains.roots).sites.size();
          if (count > 0) outcome_.fitted[name] += count;
          moved = moved || count > 0;
        }
      }
    }
    rejoinActivations(model_, fused);
  }

  const Job& job_;
  Model& model_;
  Outcome& outcome_;
  RuleChecker checker_;
  std::optional<Verifier> verifier_;
};

}  // namespace

std::vector<Sample> loadSamples(const std::string& path, const Graph& graph) {
  if (path.empty()) return {};
  const auto file = InputFile::open(path);
  return withContext([&] { return path; }, [&] { return samplesFrom(graph, readArrays(file)); });
}

void runSteps(const Job& job, Model& model, const target::Target* target, const Progress& progress,
              Outcome& outcome) {
  StepRunner(job, model, progress, outcome).run(target);
}

}  // namespace ceras
