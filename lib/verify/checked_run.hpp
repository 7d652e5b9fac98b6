// Runs stages under the checks that a job calls for.
#pragma once

#include "verify/verifier.hpp"

namespace ceras {

struct CheckedRun {
  std::optional<Verification> verification;
  /// Why the run failed its checks; empty if it did not. The model is as far as the passes got.
  std::string failure;
};

/// With `verify`, checks every rewrite and the whole model, on the samples if there are any.
/// Without, built-in passes are trusted and exact rules are checked. Throws Error for bad input.
CheckedRun runChecked(const std::vector<Stage>& stages, PassContext context, bool verify);

}  // namespace ceras
