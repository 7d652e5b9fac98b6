#include "schedule/bands.hpp"

#include <algorithm>

#include "analysis/channels.hpp"
#include "ops/integer.hpp"
#include "schedule/placement.hpp"
#include "support/text.hpp"

namespace ceras::schedule {

quant::BandWidth bandWidths(const Model& model, const Target& target,
                            const quant::SizeModel& sizes) {
  std::map<std::string, Placement::Layer> placed;
  for (Placement::Layer& layer : place(model, target, {sizes}).layers) placed[layer.name] = layer;
  return [placed, &target](const Node& layer, const Node& last,
                           int64_t channels) -> std::optional<int64_t> {
    const Placement::Layer& own = placed.at(layer.name());
    const auto unit = std::ranges::find(target.units, own.unit, &Unit::name);
    if (unit == target.units.end()) return channels;
    // Bands would cut its chain in two.
    const Node* next = soleReader(last);
    const bool isInside = own.leader != layer.name();
    if (isInside || (next && placed.at(next->name()).leader == own.leader)) return std::nullopt;
    const bool depthwise = ops::linearFormOf(layer)->groups > 1;
    const auto wide = unit->padded(
        {depthwise ? channels : layer.input(0)->type().dim(1).value(), channels}, depthwise);
    return wide && unit->objection(layer, wide).empty() ? std::optional(wide->out) : std::nullopt;
  };
}

std::string bandLimits(const Model& model, const Target& target, const quant::SizeModel& sizes) {
  std::string text;
  for (const Placement::Layer& layer : place(model, target, {sizes}).layers)
    text += fmt::format("{} {}\n", layer.unit, layer.leader);
  for (const Unit& unit : target.units) {
    for (const auto& [key, limit] : unit.limits) {
      text += fmt::format("{} {} {} {} {} {}\n", unit.name, key, limit.depthwise, limit.min,
                          limit.max, limit.multipleOf);
      for (const Ints& allowed : limit.allowed) text += listText(allowed);
    }
  }
  return text;
}

Layers helpersOfBands(const Node& layer, const std::function<bool(const Node*)>& isOnUnit) {
  if (!layer.is("Concat") || !analysis::stacksChannels(layer)) return {};
  Layers helpers{&layer};
  const auto uncut = [&](const Value* x) {
    const Node* slice = x->producer();
    return slice && slice->is("Slice") && x->hasOneUse() ? helpers.emplace_back(slice)->input(0)
                                                         : x;
  };
  std::set<const Value*> sources;
  for (const Value* part : layer.inputs()) {
    const Node* table = uncut(part)->producer();
    const Node* band = table && table->is("IntTable") ? table->input(0)->producer() : nullptr;
    if (!band || !ops::hasAccumulator(*band) || !isOnUnit(band) || !isOnUnit(table)) return {};
    sources.insert(ops::linearFormOf(*band)->groups > 1 || band->input(0)->type().dim(1).is(1)
                       ? uncut(band->input(0))
                       : band->input(0));
  }
  return sources.size() == 1 ? helpers : Layers();
}

}  // namespace ceras::schedule
