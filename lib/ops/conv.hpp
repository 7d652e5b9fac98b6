// The geometry of Conv and ConvTranspose, for the layers and the passes that share it.
#pragma once

#include "ops/window.hpp"

namespace ceras::ops {

Types inferConv(const OpCall& call, bool transpose);

/// For static types. Those of a ConvTranspose are the axes of the Conv that it is the transpose of.
kernels::Axes convAxes(const OpCall& call, const Ints& result, bool transpose);

}  // namespace ceras::ops
