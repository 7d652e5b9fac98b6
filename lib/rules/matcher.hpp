// Finds a pattern in a graph, and says how near it came where it did not.
#pragma once

#include <functional>

#include "rules/interpreter.hpp"

namespace ceras::rules {

struct Match {
  Scope scope;
  /// The root first.
  std::vector<const Node*> nodes;
};

/// Why the furthest attempt failed.
struct Miss {
  /// The number of layers that had matched; -1 if nothing was tried.
  int progress = -1;
  std::string reason;
};

class Pattern {
 public:
  /// The last statement is the pattern; earlier ones name parts of it. Throws Error for mistakes.
  /// `layerTypes` are further types that it may name: those that `fuse` rules make.
  Pattern(std::vector<Expr> statements, const Vocabulary& vocabulary,
          const std::vector<std::string>& layerTypes);

  /// The names that a match binds.
  const std::vector<std::string>& names() const { return names_; }
  const Expr& root() const { return statements_.back(); }

  /// Tries every operand order and bracketing until `accept` takes a match.
  bool match(const Node& node, const Vocabulary& vocabulary,
             const std::function<bool(const Match&)>& accept, Miss& miss) const;

 private:
  class Search;
  void collect(const Expr& expr, const Vocabulary& vocabulary,
               const std::vector<std::string>& layerTypes);

  std::vector<Expr> statements_;
  std::vector<std::string> names_;
};

}  // namespace ceras::rules
