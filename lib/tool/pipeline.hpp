// Runs a job's passes, rule files and --fit, with the checks that each calls for.
#pragma once

#include "tool/job.hpp"

namespace ceras {

/// None for an empty path.
std::vector<Sample> loadSamples(const std::string& path, const Graph& graph);

/// A failed check is recorded in `outcome`. Throws Error for bad input.
void runSteps(const Job& job, Model& model, const target::Target* target, const Progress& progress,
              Outcome& outcome);

}  // namespace ceras
