// --fit: rewrites a model so that it runs fastest on a circuit and its CPU.
#pragma once

#include "fit/search.hpp"
#include "support/parallel.hpp"

namespace ceras::fit {

struct FitOptions {
  const Target& target;
  quant::SizeModel sizes;
  /// It tries their rules before the library's.
  std::vector<std::string> ruleFiles;
  bool allowApproximate = false;
  /// Whether to find Fitting::savings.
  bool advises = false;
};

Fitting fitModel(Rewriter& rewriter, const FitOptions& options, const Progress& progress);

/// The placement that people see. For each layer on the CPU it names the shortest sequence of
/// library rules that would move it. `fitting` may be null.
Placement placeWithHints(const Model& model, const Target& target, const quant::SizeModel& sizes,
                         const Fitting* fitting);

}  // namespace ceras::fit
