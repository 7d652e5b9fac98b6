// Finds out early whether a job can be done, so that nothing slow is done in vain.
#pragma once

#include "pipeline/job_data.hpp"

namespace ceras {

/// What the job alone shows. Throws UsageError.
void checkJob(const Job& job, const PassRegistry& passes);

/// Throws Error if a diagnostic would replace another, an input, or one of the paths `taken`.
void checkDiagnostics(const Job& job, const Model& model, std::vector<std::string> taken);

/// What the source model already shows. Throws Error.
void checkRequest(const Job& job, const Model& model);

/// Throws Error for labels that name more classes than the model has.
void checkLabels(const Job& job, const Model& model, const JobData& data);

/// Throws Error if ONNX is asked for, and cannot hold the layers of --boxes.
void rehearseOnnx(const Job& job, const Model& model);

/// What depends on the rewrites, before the slow work on data. Throws Error.
void rehearseOutputs(const Job& job, const Model& model, const data::Dataset* samples,
                     const quant::Arithmetic& arithmetic);

}  // namespace ceras
