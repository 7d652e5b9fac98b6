#include "schedule/cost.hpp"

#include <cmath>

namespace ceras::schedule {

void Cost::addBytes(double count, const Target& target) {
  bytes += count;
  if (target.isTimed() && target.transferMbPerS > 0)
    picoseconds += std::round(1e6 * count / target.transferMbPerS);
}

void Cost::add(const Placement::Layer& layer, const Target& target) {
  if (target.isTimed()) picoseconds += std::round(1e9 * layer.ms);
  addBytes(layer.loadedBytes, target);
  roundedSums += layer.sumsRounded;
  if (layer.unit == kFree) return;
  (layer.unit == kCpu ? cpuMacs : circuitMacs) += layer.macs;
  ++(layer.unit == kCpu ? cpuLayers : circuitLayers);
}

Cost Cost::of(const Placement& placement, const Target& target) {
  Cost cost;
  for (const Placement::Layer& layer : placement.layers) cost.add(layer, target);
  for (const Placement::Transfer& transfer : placement.transfers)
    cost.addBytes(transfer.bytes, target);
  return cost;
}

}  // namespace ceras::schedule
