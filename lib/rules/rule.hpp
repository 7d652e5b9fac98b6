// Users' rules: reading them, and running each as a pass.
#pragma once

#include <set>

#include "rewrite/rewriter.hpp"
#include "rules/matcher.hpp"

namespace ceras::rules {

struct UserRule {
  std::string name;
  /// Such as "rules.json: rule 'pool5'".
  std::string origin;
  /// A rule has a pattern, or else code that looks at each layer.
  std::optional<Pattern> pattern;
  std::function<Rewrite(const Node&, bool sketch)> code;
  std::vector<Expr> conditions;
  /// Either the statements of `replace`, or the type that `fuse` makes.
  std::vector<Expr> replacement;
  std::string fusedType;
  std::optional<int64_t> expected;
  std::vector<std::string> exceptions;
  /// If there are any, a match needs a layer of such a name.
  std::vector<std::string> only;
  /// The labels of the layers that others may read too.
  std::vector<std::string> shared;
  bool approximate = false;
  /// Where it cannot be built it is skipped. For a user's rule that is an error.
  bool isFromLibrary = false;
  /// Rules that are variants of one take each other's results for their own.
  RuleId family = nullptr;

  RuleId id() const { return family ? family : this; }
};

struct RuleFile {
  std::string doc;
  std::vector<UserRule> rules;
};

Vocabulary vocabularyOf(const Model& model);

/// `name` is for messages. Throws Error with the file, the rule and a caret under the spot.
RuleFile parseRules(std::string_view json, const std::string& name, const Model& model);
/// A file, or else the library's rules of that name.
RuleFile loadRules(const std::string& pathOrName, const Model& model);

struct LibraryEntry {
  std::string_view name;
  std::string_view json;
};
/// The files in rules/, in the order in which --fit tries them.
std::span<const LibraryEntry> library();
RuleFile rulesOf(const LibraryEntry& entry, const Model& model);

/// What happened while a rule ran.
struct RuleLog {
  /// For each application, the names of the matched layers, the root first.
  std::vector<std::vector<std::string>> sites;
  Miss nearest;
  std::string nearestLayer;
};

struct Application {
  /// Is asked about the layers of each match, the root first. Null takes all.
  std::function<bool(const std::vector<const Node*>&)> takes;
  /// New weights are blank, for a trial that looks only at the structure.
  bool sketch = false;
};

/// Runs the rule as a pass of its own. Throws Error for a rule that would never end.
RuleLog applyRule(const UserRule& rule, Rewriter& rewriter, const Application& how = {});
/// The same, with no check and no record.
RuleLog applyRule(const UserRule& rule, Model& model, const Application& how = {});

/// --rules: loads the file, or the library's rules of that name, and applies each in turn.
void applyFile(const std::string& pathOrName, Rewriter& rewriter);

}  // namespace ceras::rules
