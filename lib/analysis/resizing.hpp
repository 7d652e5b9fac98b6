// What a layer needs to work on another number of channels.
#pragma once

#include "ops/facts.hpp"

namespace ceras::analysis {

/// Changes the call's parameters that name the `old` size of its results along `axis`, until they
/// have the `wanted` one. Returns false if that is not enough.
bool fitParameters(const Node& layer, OpCall& call, int64_t axis, int64_t old, int64_t wanted);

/// The operand of a Reshape that gives `type` with another size along `axis`; empty if there is
/// none.
Ints shapeOperandFor(const TensorType& type, int64_t axis, int64_t size);

/// Whether a layer with these routes takes, or pads, a part of its one operand along `axis`.
bool cutsAlong(const AxisRoutes& routes, int64_t axis);

}  // namespace ceras::analysis
