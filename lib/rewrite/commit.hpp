// Applying a patch, in two steps so that a check can see the old and the new nodes side by side.
#pragma once

#include "ceras/pass.hpp"
#include "ir/model.hpp"

namespace ceras {

class StagedPatch {
 public:
  struct Replacement {
    const Value* old;
    const Value* replacement;
  };

  /// Inserts the new nodes before `root` and infers their types; nothing reads them yet.
  /// Throws Error if they are invalid or if a replacement has another type.
  StagedPatch(const Model& model, Graph& graph, GraphNode& root, Patch patch);
  StagedPatch(const StagedPatch&) = delete;
  StagedPatch& operator=(const StagedPatch&) = delete;
  /// Takes the new nodes out again unless they were committed.
  ~StagedPatch();

  Graph& graph() const { return graph_; }
  const std::vector<Replacement>& replacements() const { return replacements_; }
  const std::vector<GraphNode*>& nodes() const { return nodes_; }

  /// An annotated value that committing would remove, or give other numbers; else null.
  const Value* annotationAtStake(bool approximate) const;

  /// Redirects the readers, and erases what is dead then. The new nodes are credited to `pass`.
  void commit(const std::string& pass, RuleId rule = nullptr);

 private:
  StagedPatch(const Model& model, Graph& graph, GraphNode& root)
      : model_(model), graph_(graph), root_(root) {}
  Values stage(Patch::Addition& addition, const Values& operands);
  const Value* resolve(const Patch::Ref& ref) const;
  void redirect(const Replacement& replacement);
  void inheritOrigins(const std::vector<GraphNode*>& erased, const std::string& pass, RuleId rule);

  const Model& model_;
  Graph& graph_;
  GraphNode& root_;
  std::vector<Values> results_;
  std::vector<GraphNode*> nodes_;
  std::set<const Value*> unnamed_;  // New values that may still take an old one's name.
  std::vector<Replacement> replacements_;
  bool committed_ = false;
};

/// Whether `replacement`, a value of the graph, cannot take over the name of `old`, so that an
/// Identity has to stand between them.
bool needsAlias(const Value* old, const Value* replacement);

/// Erases those of `candidates` that nothing reads, then their producers, and so on, and returns
/// them. An unknown operator of another domain may have effects, so it stays.
std::vector<GraphNode*> eraseDead(Graph& graph, std::vector<GraphNode*> candidates);

/// Removes all dead nodes, weights and functions, and returns their number.
size_t removeDeadCode(Model& model);

/// Forgets the captures that the subgraphs of `node` do not read, and erases what fed only them.
void pruneCaptures(Graph& graph, GraphNode& node);

}  // namespace ceras
