// What the page asks to run, as a job and as the ceras-opt command that does the same.
#pragma once

#include "pipeline/job.hpp"
#include "store.hpp"
#include "support/json.hpp"

namespace ceras::studio {

/// The files that the user has given.
struct Sources {
  std::vector<StoredFile> all() const;

  std::optional<StoredFile> model;
  std::optional<StoredFile> target;
  std::vector<StoredFile> operators;
  std::vector<StoredFile> rules;
  /// By their flags without the dashes: calibration, samples, labels and arithmetic.
  std::map<std::string, StoredFile> data;
};

class Request {
 public:
  /// Names in `settings` select among the passes and the sources, and are never paths.
  Request(const Sources& sources, const Json& settings, const PassRegistry& passes);
  /// With flags whose paths are those of the sources.
  Request(Sources sources, const std::vector<Setting>& flags, const PassRegistry& passes);

  /// What reads the model, with no step.
  static std::vector<Setting> readingFlags(const Sources& sources, const Json& settings);
  /// All that the page asks for. With `allData`, the calibration data goes in even if nothing
  /// learns from it.
  static std::vector<Setting> flagsOf(const Sources& sources, const Json& settings,
                                      const PassRegistry& passes, bool allData = false);

  const Job& job() const { return job_; }
  const Sources& sources() const { return sources_; }
  /// Whether a file that it reads is no longer among these.
  bool isOutdatedBy(const Sources& now) const;
  /// What the test vectors are made from; nothing unless there are data and integers.
  std::optional<StoredFile> vectorInput() const;
  /// Its flags, without those on data and checks.
  std::string title() const;
  /// Such as "model.opt.json".
  std::string outputName(const std::string& format) const;
  /// For a POSIX shell. It names files as the user does, and not by their paths here.
  std::string command(const std::string& format) const;

 private:
  std::vector<Setting> shownSettings() const;

  /// They keep their files alive.
  Sources sources_;
  Job job_;
};

}  // namespace ceras::studio
