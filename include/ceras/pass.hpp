// Rewrites and passes. A rule reads the graph and answers with no match, a refusal or a patch;
// the driver checks the patch's types, commits it whole and removes what it leaves dead.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ceras/graph.hpp"

namespace ceras {

class Graph;

/// New nodes, and the values that they replace. They are inserted before the node that the rule
/// was called on, so they may read whatever is computed before it.
class Patch {
 public:
  /// An operand of a new node: omitted, a value of the graph, or one that the patch makes.
  class Ref {
   public:
    Ref() = default;
    Ref(const Value* value) : value_(value) {}

   private:
    friend class Patch;
    friend class StagedPatch;
    const Value* value_ = nullptr;
    int addition_ = -1;
    size_t result_ = 0;
  };
  using Refs = std::vector<Ref>;

  /// `name` is a wish; it is made unique.
  Ref constant(Tensor tensor, std::string name = {});
  /// Adds a node with one result, of the operator whose OpDef::key() is `type`.
  /// A node named after one that it replaces takes over its notes.
  Ref add(std::string type, Refs inputs, Attrs attrs = {}, std::string name = {});
  Refs addWithResults(size_t results, std::string type, Refs inputs, Attrs attrs = {},
                      std::string name = {});
  /// Adds a copy of `graph`, given its inputs and then its captures, and returns its outputs.
  Refs addGraph(std::shared_ptr<const Graph> graph, Refs arguments, std::string prefix);
  /// Readers of `old` will read `replacement`. A graph output keeps its name.
  Patch& replace(const Value* old, Ref replacement);

 private:
  friend class StagedPatch;
  struct Addition {
    std::string type;
    std::string name;
    Refs inputs;
    Attrs attrs;
    size_t results = 1;
    Tensor constant;
    std::shared_ptr<const Graph> graph;
  };
  Refs push(Addition addition);

  std::vector<Addition> additions_;
  std::vector<std::pair<const Value*, Ref>> replacements_;
};

/// The node is not a candidate.
struct NoMatch {};

/// The node is a candidate but has to stay. Shown by --explain.
struct Refusal {
  /// Stable and short, such as "shared-result".
  std::string code;
  std::string reason;
};

using Rewrite = std::variant<NoMatch, Refusal, Patch>;

/// What a rewrite does to the model's numbers. --verify then demands equal values, demands values
/// within a tolerance, or only measures.
enum class Effect { Nothing, Rounding, Approximation };

struct Rule {
  std::string name;
  /// The operators to call it on. Empty means every node, passed-through ones included.
  std::vector<std::string> roots;
  /// Copied for each sweep over a graph, so it may keep notes on the nodes it has seen.
  std::function<Rewrite(const Node&)> rewrite;
  /// Changes results by more than rounding. --verify reports the error and does not fail.
  bool approximate = false;
  /// Does not even change their rounding.
  bool keepsBits = false;

  Effect effect() const {
    return approximate ? Effect::Approximation : keepsBits ? Effect::Nothing : Effect::Rounding;
  }
};

/// What a whole-model step works with. It reads the graph, and changes it through rules.
class PassContext {
 public:
  /// Those of the main graph. A layer comes after all that it reads. apply() outdates the lists.
  virtual std::vector<const Node*> nodes() const = 0;
  virtual std::vector<const Value*> inputs() const = 0;
  virtual std::vector<const Value*> outputs() const = 0;
  /// Runs the rules as if they were the pass's own. Returns how many patches were committed.
  virtual size_t apply(std::vector<Rule> rules) = 0;
  /// A warning is always shown, and a note is a line of the summary.
  virtual void warn(std::string text) = 0;
  virtual void note(std::string text) = 0;

 private:
  friend class Rewriter;
  PassContext() = default;
  virtual ~PassContext() = default;
};

struct Pass {
  /// Also the flag: "fuse-bn" is --fuse-bn.
  std::string name;
  std::string summary;
  /// Tried in this order on every node, until none applies anywhere.
  std::vector<Rule> rules;
  /// Also removes the nodes, weights and functions that were dead to begin with.
  bool removesDeadCode = false;
  /// Optional. Runs after the rules, for what depends on more than one place in the graph.
  std::function<void(PassContext&)> wholeModel;
  /// That step may apply approximate rules.
  bool wholeModelApproximates = false;

  bool approximate() const;
};

class PassRegistry {
 public:
  /// A registry that holds the built-in passes.
  static PassRegistry builtin();

  /// -O runs the passes that are not approximate, in the order in which they were added.
  void add(Pass pass);
  const Pass* find(std::string_view name) const;
  const std::vector<Pass>& all() const { return passes_; }

 private:
  std::vector<Pass> passes_;
};

}  // namespace ceras
