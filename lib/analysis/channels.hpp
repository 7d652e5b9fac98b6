// How channels, which are axis 1, pass through a layer. It all follows from the operator's facts.
#pragma once

#include "ops/facts.hpp"

namespace ceras::analysis {

/// Channel `from + i * step` of an operand becomes `repeat` channels of a result, from
/// `to + i * repeat` on.
struct ChannelLink : AxisRoute::Part {
  size_t operand;
  const Value* result;
};
using ChannelLinks = std::vector<ChannelLink>;

/// Those of the layer's data whose channels reach the results' channels, and are known in number.
ChannelLinks channelLinksOf(const Node& layer);

/// Which operand of a product carries a factor: the one of the result's size, or the other.
enum class Carrier { Signal, Gate };

/// Those along which a positive factor passes, channel by channel. Empty if none does.
ChannelLinks scaleLinksOf(const Node& layer, Carrier side);

/// The operands that may get more channels, which then show in the result and leave the others as
/// they are. Empty unless the layer works on any number of them, and keeps finite numbers finite.
std::vector<size_t> operandsThatWiden(const Node& layer);
/// Whether the layer's result has the channels of its operands one after another.
bool stacksChannels(const Node& layer);

}  // namespace ceras::analysis
