#pragma once

#include "rewrite/context.hpp"

namespace ceras::passes {

/// Folds what can be folded, and spells other layers in those that have an integer form.
/// `addsWeights` allows a depthwise Conv for a map of each channel.
void prepareForIntegers(PassContext& context, bool addsWeights);

}  // namespace ceras::passes
