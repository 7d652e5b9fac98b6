// Groups and numbers of channels that a unit lacks.
#include <algorithm>
#include <numeric>

#include "fit/conv_layer.hpp"
#include "ops/common.hpp"

namespace ceras::fit {
namespace {

constexpr int64_t kMostParts = 256;

bool allowsGroups(const Unit& unit, const ConvLayer& conv) {
  const Limit& limit = unit.limit("group");
  return limit.allows(conv.groups) ||
         (limit.depthwise && conv.inputs == 1 && conv.outputs == conv.groups);
}

/// The weight of these outputs, which are whole groups, as that of a Conv with one group.
Tensor denseWeight(const ConvLayer& conv, const Span& outputs) {
  const int64_t perGroup = conv.outputs / conv.groups;
  const int64_t groups = outputs.count / perGroup;
  const int64_t width = conv.inputs * conv.taps;
  Ints shape = conv.weights.shape();
  shape[0] = outputs.count;
  shape[1] *= groups;
  Ints rows;
  for (int64_t row = 0; row < outputs.count; ++row)
    rows.push_back((row * groups + row / perGroup) * width);
  return scattered(conv.weights.part(outputs.first * width, outputs.count * width), shape, rows,
                   ops::indexRange(width), conv.sketch);
}

Rewrite asDense(const ConvLayer& conv) {
  if (conv.weights.size() * conv.groups > kLargestWeight)
    return Refusal{"too-large", "its weights would be too many"};
  const Span all{0, conv.outputs};
  Patch patch;
  return patch.replace(conv.node->output(), conv.add(patch, conv.node->input(0),
                                                     denseWeight(conv, all), all, conv.window, 1));
}

/// `total` in even parts of at most `most`, all but the last a multiple of `grain`. Empty if one
/// part would do, or if there would be too many.
std::vector<Span> partsOf(int64_t total, int64_t most, int64_t grain) {
  most = most / grain * grain;
  if (most < 1 || total <= most || ceilDiv(total, most) > kMostParts) return {};
  const int64_t size = ceilDiv(ceilDiv(total, ceilDiv(total, most)), grain) * grain;
  std::vector<Span> parts;
  for (int64_t first = 0; first < total; first += size)
    parts.push_back({first, std::min(size, total - first)});
  return parts;
}

Patch::Ref channelsOf(const ConvLayer& conv, Patch& patch, int64_t first, int64_t count) {
  return conv.slice(patch, conv.node->input(0), {1}, {first}, {first + count});
}

/// A Conv for each part of the outputs, which are whole groups if there are several.
Patch splitOutputs(const ConvLayer& conv, const std::vector<Span>& parts, bool dense = false) {
  const int64_t width = conv.inputs * conv.taps;
  const int64_t perGroup = conv.outputs / conv.groups;
  Patch patch;
  Patch::Refs results;
  for (const Span& part : parts) {
    Ints shape = conv.weights.shape();
    shape[0] = part.count;
    const int64_t groups = conv.groups > 1 ? part.count / perGroup : 1;
    const Patch::Ref x =
        conv.groups > 1
            ? channelsOf(conv, patch, part.first / perGroup * conv.inputs, groups * conv.inputs)
            : conv.node->input(0);
    const Tensor weight =
        dense ? denseWeight(conv, part)
              : conv.weights.part(part.first * width, part.count * width).reshaped(shape);
    const int64_t index = std::ssize(results);
    results.push_back(conv.activate(
        patch, conv.add(patch, x, weight, part, conv.window, dense ? 1 : groups, index), index));
  }
  return patch.replace(conv.activated(), patch.add("Concat", results, {{"axis", int64_t{1}}},
                                                   conv.node->name() + "/Concat"));
}

Patch splitInputs(const ConvLayer& conv, const std::vector<Span>& parts) {
  return conv.sum(std::ssize(parts), [&](Patch& patch, int64_t index) {
    const Span part = parts[index];
    Ints shape = conv.weights.shape();
    shape[1] = part.count;
    Ints columns = ops::offsets(conv.inputs * conv.taps, 1, -part.first * conv.taps);
    std::fill(columns.begin() + (part.first + part.count) * conv.taps, columns.end(), -1);
    return conv.add(
        patch, channelsOf(conv, patch, part.first, part.count),
        scattered(conv.weights, shape, ops::offsets(conv.outputs, part.count * conv.taps), columns,
                  conv.sketch),
        index == 0 ? std::optional(Span{0, conv.outputs}) : std::nullopt, conv.window, 1, index);
  });
}

/// The most input channels whose smallest tile fits, with some room for the chain after them.
int64_t inputsForBuffer(const ConvLayer& conv, const Unit& unit, const Outlook& outlook) {
  const Chain chain({conv.node}, outlook.sizes);
  const double least = chain.isStatic() ? leastShare(chain, unit) : 0;
  return least <= 1 ? INT64_MAX : conv.inputs / std::llround(std::ceil(1.25 * least));
}

/// The outputs of at most `most` groups at a time, in the unit's multiples where that can be.
std::vector<Span> wholeGroups(const ConvLayer& conv, const Unit& unit, int64_t most) {
  const int64_t in = unit.limit("in_channels").multipleOf;
  const int64_t out = unit.limit("out_channels").multipleOf;
  const int64_t perGroup = conv.outputs / conv.groups;
  const int64_t grain = std::lcm(in / std::gcd(in, conv.inputs), out / std::gcd(out, perGroup));
  std::vector<Span> parts = partsOf(conv.groups, most, std::min(grain, std::max<int64_t>(most, 1)));
  for (Span& part : parts) part = {part.first * perGroup, part.count * perGroup};
  return parts;
}

/// One dense layer has zeros in the square of its channels, and blocks only in proportion.
Rewrite asDenseBlocks(const ConvLayer& conv, const Unit& unit, int64_t block) {
  if (conv.groups == 1 || allowsGroups(unit, conv)) return NoMatch();
  const std::vector<Span> parts = wholeGroups(conv, unit, block / conv.inputs);
  if (parts.empty()) return NoMatch();
  return splitOutputs(conv, parts, true);
}

Rewrite split(const ConvLayer& conv, const Unit& unit, const Outlook& outlook) {
  const Limit& in = unit.limit("in_channels");
  const Limit& out = unit.limit("out_channels");
  if (conv.groups > 1) {
    // Groups that are as wide as the unit's multiples lose nothing as layers of their own.
    const int64_t perGroup = conv.outputs / conv.groups;
    const int64_t most = allowsGroups(unit, conv) || conv.inputs == 1
                             ? std::min(in.largest() / conv.inputs, out.largest() / perGroup)
                             : 1;
    const std::vector<Span> parts = wholeGroups(conv, unit, most);
    if (parts.empty()) return NoMatch();
    return splitOutputs(conv, parts);
  }
  if (const auto parts = partsOf(conv.outputs, out.largest(), out.multipleOf); !parts.empty())
    return splitOutputs(conv, parts);
  const auto parts = partsOf(
      conv.inputs, std::min(in.largest(), inputsForBuffer(conv, unit, outlook)), in.multipleOf);
  if (parts.empty()) return NoMatch();
  return splitInputs(conv, parts);
}

}  // namespace

std::vector<RuleCode> groupedAsDense(const Unit& unit, const Outlook& /*outlook*/) {
  return {onConv([&](const ConvLayer& conv) {
    return conv.groups > 1 && !allowsGroups(unit, conv) ? asDense(conv) : NoMatch();
  })};
}

std::vector<RuleCode> groupedAsBlocks(const Unit& unit, const Outlook& /*outlook*/) {
  constexpr int64_t kWide = 128;
  std::vector<RuleCode> codes{onConv([&](const ConvLayer& conv) {
    return conv.inputs * conv.groups > 2 * kWide ? asDenseBlocks(conv, unit, kWide) : NoMatch();
  })};
  // Narrow blocks waste the fewest MACs and make the most layers, so only their time can tell.
  const int64_t narrow = std::max<int64_t>(
      std::lcm(unit.limit("in_channels").multipleOf, unit.limit("out_channels").multipleOf), 16);
  if (unit.macsPerCycle > 0 && narrow < kWide)
    codes.push_back(onConv(
        [&unit, narrow](const ConvLayer& conv) { return asDenseBlocks(conv, unit, narrow); }));
  return codes;
}

std::vector<RuleCode> splitChannels(const Unit& unit, const Outlook& outlook) {
  return {onConv([&](const ConvLayer& conv) { return split(conv, unit, outlook); })};
}

}  // namespace ceras::fit
