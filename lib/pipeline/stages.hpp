// The rewrites of a job, in their order.
#pragma once

#include "pipeline/job_data.hpp"

namespace ceras {

std::vector<std::string> ruleFilesOf(const Job& job);
quant::Arithmetic arithmeticOf(const Job& job, const target::Target* target);

/// They are checked, and the result is measured.
void runStages(const Job& job, const PassRegistry& passes, Model& model, const JobData& data,
               const target::Target* target, const Progress& progress, Outcome& outcome);
/// Only those that learn nothing, with no checks.
std::optional<schedule::Fitting> runStagesWithoutData(const Job& job, const PassRegistry& passes,
                                                      Model& model, const target::Target* target,
                                                      bool advises, const Progress& progress);
/// --camera and --boxes.
void replaceEnds(const Job& job, Model& model, Outcome& outcome);

}  // namespace ceras
