// Help in writing rules: a first draft, and a trial of what has been typed.
#pragma once

#include "ir/model.hpp"

namespace ceras::rules {

struct Draft {
  std::string name;
  /// A rule file.
  std::string text;
};

/// A rule that fuses these layers, and others like them. Throws Error unless they lead to one
/// result.
Draft draftRule(const Model& model, const std::vector<std::string>& layers);

struct Trial {
  std::string rule;
  /// The layers of each match, as `model` names them.
  std::vector<std::vector<std::string>> matches;
  /// The nearest miss, or a count that is not the expected one.
  std::string problem;
};

/// Applies a rule file to a copy, without checking numbers. Throws Error for mistakes in it.
std::vector<Trial> tryRules(const Model& model, std::string_view text, const std::string& name);

}  // namespace ceras::rules
