#pragma once

#include "ir/model.hpp"

namespace ceras {

/// Gives the model this opset, unless it has a later one. Throws Error for a layer that is not
/// known to mean the same there.
void raiseOpset(Model& model, int64_t opset);

}  // namespace ceras
