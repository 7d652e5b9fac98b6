// Which buffer on the device holds each buffer of a plan.
#pragma once

#include "exec/webgpu/dispatch.hpp"

namespace ceras::webgpu {

/// Scratch buffers that are never needed at the same time share one. They cannot share parts of
/// one, since a dispatch may not both read and write a buffer.
struct Pool {
  /// A layer's results last to its end, so that they can be dumped.
  Pool(const plan::Plan& plan, const std::vector<std::vector<Dispatch>>& byLayer);

  std::vector<int64_t> bytes;
  std::unordered_map<const plan::Buffer*, size_t> slots;
};

}  // namespace ceras::webgpu
