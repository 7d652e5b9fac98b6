// Rewrites a model under the checks that a job calls for.
#pragma once

#include "rewrite/rewriter.hpp"
#include "verify/verifier.hpp"

namespace ceras {

struct CheckedRun {
  std::optional<Verification> verification;
  /// Why the run failed its checks; empty if it did not. The model is as far as the passes got.
  std::string failure;
};

struct Checks {
  /// Checks every rewrite and the whole model, on the samples if there are any. Without it,
  /// built-in passes are trusted and exact rules are checked.
  bool verify = false;
  const data::Dataset* samples = nullptr;
  Progress progress = [](const std::string&) {};
};

/// Checks what `work` does through `rewriter`. Throws Error for bad input.
CheckedRun runChecked(Rewriter& rewriter, const Checks& checks, const std::function<void()>& work);

}  // namespace ceras
