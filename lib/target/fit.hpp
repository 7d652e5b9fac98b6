// Finds out, by trying them on a copy, which library rules move work onto a circuit.
#pragma once

#include "rules/rule.hpp"
#include "target/placement.hpp"

namespace ceras::target {

/// Where a rule pays: fewer MACs on the CPU, or as many and a layer moved off it.
struct Gains {
  /// The layers at which to apply it.
  std::set<std::string> roots;
  /// All layers of those matches.
  std::set<std::string> layers;
};

/// `model` must have its activations split.
Gains gainsOf(const rules::UserRule& rule, const Model& model, const Target& target);

/// Names, for each layer on the CPU, the first library rule that would move it.
void addHints(Placement& placement, const Model& model, const Target& target);

}  // namespace ceras::target
