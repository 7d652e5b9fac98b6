// --dump: every layer's output as a file, for a circuit's test bench.
#pragma once

#include "runtime/session.hpp"
#include "support/folder.hpp"

namespace ceras {

/// Runs one inference. `names` are those of `inputs`.
void dumpLayers(Session& session, const Tensors& inputs, const std::vector<std::string>& names,
                OutputFolder& folder);

}  // namespace ceras
