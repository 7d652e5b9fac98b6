#pragma once

#include "ceras/op.hpp"

namespace ceras::ops {

/// The axes that a Reduce operator reduces, counted from the front, if they are known.
std::optional<Ints> reducedAxes(const OpCall& call);

}  // namespace ceras::ops
