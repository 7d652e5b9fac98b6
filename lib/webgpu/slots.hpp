// Which buffer on the device holds each buffer of a plan.
#pragma once

#include "webgpu/dispatch.hpp"

namespace ceras::webgpu {

/// Scratch buffers that are never needed at the same time share one. They cannot share parts of
/// one, since a dispatch may not both read and write a buffer.
struct Slots {
  /// A layer's results last to its end, so that they can be dumped.
  Slots(const plan::Plan& plan, const std::vector<std::vector<Dispatch>>& byLayer);

  std::vector<int64_t> bytes;
  std::unordered_map<const plan::Buffer*, size_t> ofBuffer;
};

}  // namespace ceras::webgpu
