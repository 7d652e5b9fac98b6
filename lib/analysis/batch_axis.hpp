#pragma once

#include "ir/model.hpp"

namespace ceras::analysis {

/// Whether each sample's results are known to depend on that sample alone, and to lie in its place
/// along the first axis. `shapes` has the shape of a batch for each input that has no fallback.
bool keepsSamplesApart(const Model& model, const std::vector<Ints>& shapes);

}  // namespace ceras::analysis
