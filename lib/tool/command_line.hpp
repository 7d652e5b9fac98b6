// ceras-opt's flags. CLI11 stays in command_line.cpp.
#pragma once

#include "ceras/tool.hpp"
#include "tool/job.hpp"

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

}  // namespace ceras
