#include "webgpu/slots.hpp"

#include <algorithm>

namespace ceras::webgpu {

Slots::Slots(const plan::Plan& plan, const std::vector<std::vector<Dispatch>>& byLayer) {
  std::vector<std::pair<const plan::Buffer*, int64_t>> births;
  std::unordered_map<const plan::Buffer*, int64_t> deaths;
  int64_t time = 0;
  const auto touch = [&](const BufferRef& buffer) {
    if (!buffer || buffer->kind != plan::Buffer::Scratch) return;
    if (deaths.insert_or_assign(buffer.get(), time).second) births.emplace_back(buffer.get(), time);
  };
  for (size_t layer = 0; layer < byLayer.size(); ++layer) {
    for (const Dispatch& dispatch : byLayer[layer]) {
      ++time;
      std::for_each(dispatch.inputs.begin(), dispatch.inputs.end(), touch);
      std::for_each(dispatch.outputs.begin(), dispatch.outputs.end(), touch);
    }
    if (layer == plan.layers.size()) break;
    for (const plan::Port& result : plan.layers[layer].results) touch(result.array.buffer);
  }
  // Each takes the free slot that is nearest to its size, and lets it grow if need be.
  std::vector<int64_t> busyUntil;
  for (const auto& [buffer, birth] : births) {
    const int64_t needed = 4 * buffer->count;
    size_t best = bytes.size();
    for (size_t slot = 0; slot < bytes.size(); ++slot) {
      if (busyUntil[slot] < birth &&
          (best == bytes.size() || std::abs(bytes[slot] - needed) < std::abs(bytes[best] - needed)))
        best = slot;
    }
    bytes.resize(std::max(bytes.size(), best + 1));
    busyUntil.resize(bytes.size());
    bytes[best] = std::max(bytes[best], needed);
    busyUntil[best] = deaths.at(buffer);
    ofBuffer[buffer] = best;
  }
}

}  // namespace ceras::webgpu
