// Users' rules: reading them, and running each as a pass.
#pragma once

#include <set>

#include "rewrite/driver.hpp"
#include "rules/matcher.hpp"

namespace ceras::rules {

struct UserRule {
  std::string name;
  /// Such as "rules.json: rule 'pool5'".
  std::string origin;
  Pattern pattern;
  std::vector<Expr> conditions;
  /// Either the statements of `replace`, or the type that `fuse` makes.
  std::vector<Expr> replacement;
  std::string fusedType;
  std::optional<int64_t> expected;
  std::vector<std::string> exceptions;
  bool approximate = false;
  /// Where it cannot be built it is skipped. For a user's rule that is an error.
  bool isFromLibrary = false;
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

inline std::string passName(const UserRule& rule) { return "rule " + rule.name; }

/// Runs the rule as a pass of its own. With `only`, just those layers are tried as roots. Throws
/// Error for a rule that would never end.
RuleLog applyRule(const UserRule& rule, Model& model, PipelineObserver& observer,
                  std::vector<PassRecord>& records, const std::set<std::string>* only = nullptr);
/// The same, with no check and no record.
RuleLog applyRule(const UserRule& rule, Model& model);

/// --rules: its whole-model step loads the file, or the library's rules of that name, and applies
/// each in turn.
Pass rulesPass(const std::string& pathOrName);

}  // namespace ceras::rules
