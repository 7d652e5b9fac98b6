// Checks one rewrite on its own, with fresh inputs. Inside a whole model, an untrained layer's
// mistakes can fade before they reach an output.
#pragma once

#include "eval/evaluator.hpp"
#include "rewrite/commit.hpp"
#include "verify/compare.hpp"
#include "verify/test_sizes.hpp"

namespace ceras {

struct RewriteVerdict {
  /// The worst among the replaced values. If within tolerance, it is for standard normal inputs.
  Discrepancy discrepancy;
  /// Why the check could not be made.
  std::optional<Gap> gap;
};

/// `sightings`, by value name, stand in for types that are not static. For an approximation the
/// error is only measured, and a difference is not confirmed.
RewriteVerdict checkRewrite(const StagedPatch& patch, const Sightings& sightings, Effect effect);

}  // namespace ceras
