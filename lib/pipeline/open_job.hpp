// A job whose model, data and target have been read, and whose request has been checked.
#pragma once

#include "pipeline/job_data.hpp"

namespace ceras {

/// Hashes of files' contents, by path.
using FileHashes = std::map<std::string, uint64_t>;

/// With its input shapes, and cut. `original` gets it at its own size, if it now has another.
Model readModel(const Job& job, const Registry& registry, std::optional<Model>& original);

struct OpenJob {
  /// `onSource` sees the model before anything changes it.
  OpenJob(const Job& request, const Registry& registry,
          const std::function<void(const Model&)>& onSource = nullptr);

  /// It stands for this build, the job's settings and the contents of all that it reads. No path
  /// counts, and without `withTarget` neither does the target. `known` gains the files' hashes.
  std::string fingerprint(FileHashes& known, bool withTarget = true) const;
  const target::Target* circuit() const { return target ? &*target : nullptr; }

  const Job& job;
  Outcome outcome;
  Model model;
  std::optional<JobData> data;
  std::optional<target::Target> target;

 private:
  std::vector<std::string> files_;
};

}  // namespace ceras
