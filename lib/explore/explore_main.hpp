#pragma once

#include "ceras/tool.hpp"

namespace ceras::explore {

/// All of ceras-explore. Returns its exit code.
int exploreMain(int argc, const char* const* argv, const Registry& registry);

}  // namespace ceras::explore
