// Stands in for session.cpp in a build without wgpu-native.
#include "support/text.hpp"
#include "webgpu/webgpu.hpp"

namespace ceras::webgpu {

std::unique_ptr<Gpu> openGpu() {
  fail(
      "this build has no WebGPU; in the source folder, 'scripts/webgpu' installs wgpu-native and "
      "builds with it");
}

}  // namespace ceras::webgpu
