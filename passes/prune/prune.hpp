// --prune: fewer channels, with no labels and no training.
#pragma once

#include "learn/pruning.hpp"
#include "learning.hpp"
#include "schedule/placement.hpp"

namespace ceras::passes {

struct PruneOptions {
  /// What is to be left.
  double share = 1;
  /// Null without one. Channels go in its units' multiples.
  const target::Target* target = nullptr;
  /// For a target with the rates: a model's placement once the later stages have run.
  std::function<schedule::Placement(Model)> place;
};

/// Needs calibration data. Throws Error if so many channels cannot go.
learn::Pruning prune(Rewriter& rewriter, const Learning& learning, const PruneOptions& options);

}  // namespace ceras::passes
