// wgpu-native, loaded when it is first needed, so that a program runs where it is not installed.
#pragma once

#include <memory>
#include <string_view>

#include <wgpu.h>

namespace ceras::webgpu {

// clang-format off
#define CERAS_WGPU_FUNCTIONS(X) \
  X(CreateInstance) X(InstanceRequestAdapter) X(InstanceRelease) \
  X(AdapterGetInfo) X(AdapterInfoFreeMembers) X(AdapterGetLimits) X(AdapterHasFeature) \
  X(AdapterRequestDevice) X(AdapterRelease) \
  X(DeviceGetQueue) X(DevicePoll) X(DeviceDestroy) X(DeviceRelease) \
  X(QueueWriteBuffer) X(QueueSubmit) X(QueueGetTimestampPeriod) X(QueueRelease) \
  X(DeviceCreateBuffer) X(BufferMapAsync) X(BufferGetConstMappedRange) X(BufferUnmap) \
  X(BufferRelease) \
  X(DeviceCreateShaderModule) X(ShaderModuleRelease) \
  X(DeviceCreateBindGroupLayout) X(BindGroupLayoutRelease) \
  X(DeviceCreatePipelineLayout) X(PipelineLayoutRelease) \
  X(DeviceCreateComputePipeline) X(ComputePipelineRelease) \
  X(DeviceCreateBindGroup) X(BindGroupRelease) X(DeviceCreateQuerySet) X(QuerySetRelease) \
  X(DeviceCreateCommandEncoder) X(CommandEncoderBeginComputePass) X(CommandEncoderClearBuffer) \
  X(CommandEncoderCopyBufferToBuffer) X(CommandEncoderResolveQuerySet) X(CommandEncoderFinish) \
  X(CommandEncoderRelease) X(CommandBufferRelease) \
  X(ComputePassEncoderSetPipeline) X(ComputePassEncoderSetBindGroup) \
  X(ComputePassEncoderDispatchWorkgroups) X(ComputePassEncoderEnd) X(ComputePassEncoderRelease)
// clang-format on

/// The functions of webgpu.h and wgpu.h, without their prefix.
struct Api {
#define CERAS_DECLARE(name) decltype(&wgpu##name) const name;
  CERAS_WGPU_FUNCTIONS(CERAS_DECLARE)
#undef CERAS_DECLARE
};

/// Throws Error, saying how to get it, if the library is missing.
const Api& wgpu();

/// Releasing an object that submitted work still uses is safe: WebGPU keeps it until that is done.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

template <class Handle>
Owned<Handle> own(Handle handle, void (*release)(Handle)) {
  return {handle, release};
}

inline WGPUStringView viewOf(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view textOf(WGPUStringView view) {
  if (!view.data) return {};
  return view.length == WGPU_STRLEN ? std::string_view(view.data)
                                    : std::string_view(view.data, view.length);
}

}  // namespace ceras::webgpu
