// What the page asks to run, as a job and as the ceras-opt command that does the same.
#pragma once

#include "pipeline/job.hpp"
#include "store.hpp"
#include "support/json.hpp"

namespace ceras::studio {

/// The files that the user has given.
struct Sources {
  std::optional<StoredFile> model;
  std::optional<StoredFile> target;
  std::vector<StoredFile> operators;
  std::vector<StoredFile> rules;
  /// By their flags without the dashes: calibration, samples, labels and arithmetic.
  std::map<std::string, StoredFile> data;
};

class Request {
 public:
  /// Only reads the model.
  explicit Request(const Sources& sources);
  /// Names in `settings` select among the passes and the sources, and are never paths.
  Request(const Sources& sources, const Json& settings, const PassRegistry& passes);

  /// Only reads the model, with the data of this role as its samples.
  static Request forPreview(const Sources& sources, const Json& settings, const std::string& role);

  const Job& job() const { return job_; }
  bool reads(const StoredFile& file) const;
  /// What the test vectors are made from; nothing unless there are data and integers.
  const std::optional<StoredFile>& vectorInput() const { return vectorInput_; }
  /// Such as "model.opt.json".
  std::string outputName(const std::string& format) const;
  /// For a POSIX shell.
  std::string command(const std::string& format) const;

 private:
  /// Each adds a flag to the command, and returns what the job takes for it.
  bool add(const std::string& flag, bool given = true);
  std::string add(const std::string& flag, const StoredFile& file);
  void addStep(const Json& step, const Sources& sources, const PassRegistry& passes);
  void addShapesAndImageFlags(const Json& settings);
  void addData(const Sources& sources, const Json& settings);

  std::string modelName_;
  std::optional<StoredFile> vectorInput_;
  /// Those of the flags shown that ceras-run needs too.
  std::vector<std::string> forRun_;
  Job job_;
  std::set<std::string> paths_;
  /// The command names files as the user does, and not by their paths here.
  std::vector<std::string> shown_{"ceras-opt"};
};

}  // namespace ceras::studio
