// Runs passes: one bounded driver owns traversal, type inference and the removal of dead nodes.
#pragma once

#include "ceras/error.hpp"
#include "ceras/pass.hpp"
#include "rewrite/commit.hpp"

namespace ceras {

/// A rewrite is wrong. The model it was applied to must not be used any further.
class CheckFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Passes that run together until none of them changes anything. Each runs only when the ones
/// before it have nothing left to do.
using Stage = std::vector<const Pass*>;

/// Who wrote a rule decides how far it is trusted.
enum class Author { Program, RuleLibrary, User };

/// Whose rules a stage has. Those of a file are a pass each, and stop themselves if they never end.
struct Maker {
  Author author = Author::Program;
  /// What the new layers get as GraphNode::madeBy.
  RuleId id = nullptr;
};

/// A rewrite that is staged but not committed.
struct PendingRewrite {
  const Pass& pass;
  const Rule& rule;
  const GraphNode& root;
  /// The shownName() of the root, which the staged nodes may hide.
  const std::string& layer;
  const StagedPatch& patch;
  Author author = Author::Program;
};

/// For messages.
std::string nameOf(const Pass& pass, const Rule& rule, Author author);

/// A change that a whole-model step makes in place, since no one patch can express it.
struct Edit {
  /// Takes a patch that gives a layer's results as the edit would. It is never committed.
  using Prover = std::function<void(Graph&, GraphNode&, Patch)>;

  Effect effect;
  std::string pass;
  std::string rule;
  /// Shows the prover each layer that the edit changes by no more than rounding.
  std::function<void(const Prover&)> prove;
};

/// Hooks for checks and progress. Any of them may throw to stop the pipeline.
class PipelineObserver {
 public:
  virtual ~PipelineObserver() = default;
  virtual void beforeStage(const Model& /*model*/, const Stage& /*stage*/) {}
  virtual void beforeCommit(const PendingRewrite& /*rewrite*/) {}
  virtual void beforeEdit(const Model& /*model*/, const Edit& /*edit*/) {}
  /// In place of beforeCommit, for a patch that would make the model worse.
  virtual void turnedDown(const PendingRewrite& /*rewrite*/, const Refusal& /*refusal*/) {}
};

/// Why a pass left a layer alone.
struct Remark {
  std::string pass;
  std::string layer;
  std::string code;
  std::string reason;
};

struct PassRecord {
  std::string name;
  size_t rewrites = 0;
  /// From its last sweep.
  std::vector<Remark> remarks;
};

/// Adds one if there is none.
PassRecord& recordOf(std::vector<PassRecord>& records, const std::string& pass);

/// Rules that rewrite a model more often than this are taken to be endless.
size_t mostRewritesOf(const Model& model);

/// Runs the stage's rules. `records` gets one entry for each pass, even if a check throws.
void runStage(Model& model, const Stage& stage, PipelineObserver& observer,
              std::vector<PassRecord>& records, const Maker& maker = {});

/// The remarks on layers that are still in the model, each reason once.
std::vector<Remark> standingRemarks(const Model& model, const std::vector<PassRecord>& records);

/// Every exact pass: -O.
Stage exactPasses(const PassRegistry& registry);

}  // namespace ceras
