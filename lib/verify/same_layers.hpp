// Compares two models without running them, and so also behind an operator that has no kernel.
#pragma once

#include "ir/model.hpp"

namespace ceras {

/// Throws CheckFailed, naming a layer or a weight, unless the outputs of `got` come from its inputs
/// through the same layers as those of `want`, with the same attributes and the same bits in
/// every weight. The names of inner values and the order of layers do not count.
void expectSameLayers(const Model& want, const Model& got);

}  // namespace ceras
