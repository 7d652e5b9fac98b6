#include "schedule/cost.hpp"

#include <cmath>

namespace ceras::schedule {

void Cost::add(const Placement::Layer& layer, const Target& target) {
  if (target.isTimed()) picoseconds += std::round(1e9 * layer.ms);
  bytes += layer.loadedBytes;
  roundedSums += layer.sumsRounded;
  if (target.isRequired && target.isTimed() && layer.unit == kCpu && !layer.intended)
    strayMacs += layer.macs + 1;
  if (layer.unit == kFree || layer.isChore) return;
  (layer.unit == kCpu ? cpuMacs : circuitMacs) += layer.macs;
  ++(layer.unit == kCpu ? cpuLayers : circuitLayers);
}

Cost Cost::of(const Placement& placement, const Target& target) {
  Cost cost;
  for (const Placement::Layer& layer : placement.layers) cost.add(layer, target);
  cost.bytes += placement.transferBytes();
  // The layers' own times may overlap.
  if (target.isTimed()) cost.picoseconds = std::round(1e3 * placement.timeline.length);
  return cost;
}

}  // namespace ceras::schedule
