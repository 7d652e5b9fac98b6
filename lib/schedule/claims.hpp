// Finds every chain that a unit could run, and chooses among those that overlap.
#pragma once

#include <set>
#include <unordered_map>

#include "schedule/tiling.hpp"

namespace ceras::schedule {

/// What is still to be done to a model.
struct Outlook {
  /// What its tensors will take.
  quant::SizeModel sizes;
  /// These layers will get the channels that their units need.
  std::set<std::string> padded;
  /// Copies share it, so they are for one target.
  std::shared_ptr<Tilings> tilings = std::make_shared<Tilings>();
};

/// By how much padding will multiply a layer's channels and MACs.
struct Growth {
  double in = 1;
  double out = 1;
  double macs = 1;
  std::optional<Channels> channels;
};

struct Claim {
  const Unit* unit;
  Layers layers;
  Chain chain;
  std::vector<Tile> tiles;
  Growth growth;
};

struct Claims {
  /// No two share a layer.
  std::vector<Claim> chosen;
  /// Why each other layer is on no unit.
  std::unordered_map<const Node*, std::string> reasons;
  /// Those that a unit would take with more channels.
  std::set<const Node*> paddable;
};

/// Whether the target's `cpu` list names the layer.
bool isMeantForCpu(const Node& layer, const Target& target);

/// The choice has most MACs on the circuit, then most layers, the least time and the fewest chains.
/// `layers` are in the graph's order.
Claims claimLayers(const Layers& layers, const Target& target, const Outlook& outlook);

}  // namespace ceras::schedule
