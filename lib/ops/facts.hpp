// What a layer's operator says of itself, with the defaults that follow from its traits.
#pragma once

#include "ceras/op.hpp"

namespace ceras::ops {

/// A trait that every layer of the operator has. False for null, and for what is passed through.
inline bool has(const Node* layer, OpDef::Trait trait) {
  return layer && layer->op() && layer->op()->has(trait);
}
/// A trait that may depend on the layer's attributes and constants.
bool holds(const Node& layer, OpDef::Trait trait);

OperandSpec::Role roleOf(const Node& layer, size_t operand);
/// How many of a layer's first operands it only picks from or rearranges, so that it works on
/// integers as they are. 0 for any other layer.
size_t movedOperands(const Node& layer);
/// The index of the operand that a layer fills in, as a Pad does. The operand may be omitted, and
/// is then 0.
std::optional<size_t> fillerIndexOf(const Node& layer);

AxisRoutes routesOf(const Node& layer);
/// Whether all of `axis` of the operand becomes the same axis of the first result.
bool keepsAxis(const AxisRoutes& routes, size_t operand, int64_t axis);

/// Nothing unless the layer multiplies by weights.
std::optional<LinearForm> linearFormOf(const Node& layer);
/// +1 or -1, for a term of a layer that sums.
double signOf(const Node& layer, size_t operand);

// For definitions.

/// All axes of the first operand but these, which stay unless the result has fewer.
AxisRoutes allAxesBut(const Ints& axes, const OpCall& call, const Types& results);
/// The same for the one that the attribute `axis` names.
AxisRoutes allAxesButOne(const OpCall& call, const Types& results);
/// The axes of the first operand that come before that one.
AxisRoutes axesBeforeOne(const OpCall& call, const Types& results);
AxisRoutes batchAxis(const OpCall& call, const Types& results);
/// The batch and the channels, with the operands after the first as one number for each channel.
AxisRoutes batchAndChannels(const OpCall& call, const Types& results);
/// The axes of the first operand whose sizes stay.
AxisRoutes axesOfEqualSize(const OpCall& call, const Types& results);
/// The axes of all operands, counted from the last, that have their full size.
AxisRoutes broadcastAxes(const OpCall& call, const Types& results);

}  // namespace ceras::ops
