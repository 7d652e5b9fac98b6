// ceras-opt's flags. CLI11 stays in command_line.cpp.
#pragma once

#include "pipeline/job.hpp"

namespace ceras {

struct Invocation {
  /// If not empty, the answer to --help, --version or --list-passes, and there is no job.
  std::string answer;
  Job job;
  bool explain = false;
  bool quiet = false;
};

/// Throws UsageError.
Invocation parseCommandLine(int argc, const char* const* argv, const PassRegistry& passes);

/// The same for a command that begins with the program's name.
Job jobOf(const std::vector<std::string>& words, const PassRegistry& passes);
/// Such a command, with no outputs yet.
std::vector<std::string> wordsOf(const std::string& model, const std::vector<Setting>& settings);
std::string notAFlag(const std::string& path);

/// The installed one, for a program that sets up its process to suit the job.
int optMain(int argc, const char* const* argv, const Registry& registry,
            const std::function<void(const Job&)>& beforeJob);

}  // namespace ceras
