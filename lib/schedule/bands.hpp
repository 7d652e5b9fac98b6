// A circuit runs the bands of a layer as tiles of its output channels.
#pragma once

#include "quant/bands.hpp"
#include "schedule/chain.hpp"

namespace ceras::schedule {

/// The widths with which the bands of each layer stay on the unit that has it now.
quant::BandWidth bandWidths(const Model& model, const Target& target,
                            const quant::SizeModel& sizes);

/// All that those widths depend on besides the model, as text to compare.
std::string bandLimits(const Model& model, const Target& target, const quant::SizeModel& sizes);

/// If `layer` joins the bands of one integer layer, and units run them all: it and the Slices that
/// cut them. Like the cutting and joining of any tiles, they need no unit.
Layers helpersOfBands(const Node& layer, const std::function<bool(const Node*)>& isOnUnit);

}  // namespace ceras::schedule
