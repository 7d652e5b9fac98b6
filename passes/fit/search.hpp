// Tries sequences of rules on sketches of a model, and tells what each would do at each place.
#pragma once

#include "fit/library.hpp"

namespace ceras::fit {

/// One rule, applied at the layers of these names.
struct Step {
  size_t move;
  std::set<std::string> roots;
};

/// What one sequence of rules does at one place.
struct Option {
  std::vector<Step> steps;
  /// The layers that are padded afterwards.
  std::set<std::string> padded;
  /// Those of the model that it replaces or moves, as indices of its placement's.
  std::vector<size_t> layers;
  Cost before;
  Cost after;

  std::vector<std::string> ruleNames(const std::vector<Move>& moves) const;
};

/// Shorter sequences come first. An option always puts work on the circuit, or lets fewer bytes
/// cross.
struct Options {
  /// As small as the rules allow. Their costs assume that the neighbours are changed too.
  std::vector<Option> single;
  /// With those neighbours, so that the costs hold by themselves.
  std::vector<Option> joint;
  size_t sequences = 0;
};

/// `placement` is that of the model with this outlook.
Options explore(const Model& model, const Placement& placement, const Target& target,
                const Outlook& outlook, const std::vector<Move>& moves);

}  // namespace ceras::fit
