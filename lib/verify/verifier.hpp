// --verify: watches a pipeline, and checks each rewrite and the whole model.
#pragma once

#include "rewrite/driver.hpp"
#include "support/parallel.hpp"
#include "verify/check_model.hpp"

namespace ceras {

struct Verification {
  enum class Status {
    Passed,
    /// Every rewrite was checked on its own, but not every output could be.
    PassedWithGaps,
    /// Nothing was found wrong, but a rewrite could not be checked.
    Incomplete,
    Failed,
  };

  struct CheckedRewrite {
    std::string pass;
    std::string rule;
    std::string layer;
    bool approximate = false;
    RewriteVerdict verdict;
  };

  struct CheckedOutput {
    std::string name;
    /// The worst over the runs of exact passes; absent if it could not be computed.
    std::optional<Discrepancy> exact;
    /// From the source model to the result, if there were approximate rewrites.
    std::optional<Discrepancy> approximate;
  };

  Status status = Status::Incomplete;
  std::vector<CheckedRewrite> rewrites;
  std::vector<CheckedOutput> outputs;
  /// What kept outputs from being checked.
  std::vector<Gap> gaps;
  /// What the whole model ran on.
  std::vector<Sample> samples;
};

/// Throws CheckFailed, naming the pass and the layer, if the verdict is a difference.
void expectNoDifference(const PendingRewrite& rewrite, const RewriteVerdict& verdict);

/// Throws CheckFailed as soon as it finds a difference.
class Verifier : public PipelineObserver {
 public:
  /// Without `samples`, it makes seeded ones.
  Verifier(const Model& model, std::vector<Sample> samples, Progress progress);

  void beforeStage(const Model& model, const Stage& stage) override;
  void beforeCommit(const PendingRewrite& rewrite) override;
  void beforeEdit(const Model& model, const Edit& edit) override;
  /// Call after the last stage.
  void finish(const Model& model);

  const Verification& result() const { return result_; }

 private:
  void runSource();
  void check(const PendingRewrite& rewrite);
  void advanceTo(const Graph& graph);
  void compareWithBaseline(const Graph& graph, const ModelRun& now);

  Progress progress_;
  Sightings sightings_;
  ModelRun source_;
  /// The model at the last comparison, and its outputs.
  Graph baseline_;
  ModelRun baselineRun_;
  bool changed_ = false;
  bool approximated_ = false;  // Since the baseline.
  bool everApproximated_ = false;
  Verification result_;
};

}  // namespace ceras
