// The programs as functions, for those who add operators or passes of their own.
#pragma once

#include "ceras/error.hpp"
#include "ceras/op.hpp"
#include "ceras/pass.hpp"

namespace ceras {

struct Registry {
  OpRegistry ops = OpRegistry::builtin();
  PassRegistry passes = PassRegistry::builtin();
};

/// Parses ceras-opt's command line, with one flag for each registered pass, and runs it.
/// Returns the exit code.
int optMain(int argc, const char* const* argv, const Registry& registry);

/// The same for ceras-run.
int runMain(int argc, const char* const* argv, const Registry& registry);

}  // namespace ceras
