// The part of a job that says where the result runs, and how long that takes.
#pragma once

#include "pipeline/job.hpp"

namespace ceras {

/// Nothing if the job has none. Its files join those of the model, which no output may replace.
std::optional<target::Target> targetOf(const Job& job, Model& model,
                                       std::vector<std::string>& warnings);

/// What the tensors of the job's result take on the circuit. A float model is counted in integers
/// if it is to be quantized or its target has an arithmetic, unless its floats are emitted as C++.
quant::SizeModel sizesFor(const Job& job, const Model& model, const target::Target* target,
                          const quant::Arithmetic& arithmetic);

/// Also fails the outcome for --require-target.
void placeOnTarget(const Job& job, const Model& model, const target::Target& target,
                   Outcome& outcome);

}  // namespace ceras
