// One WebGPU device. Whatever it reports, a validation error or its own loss, is thrown as Error.
#pragma once

#include <map>

#include "webgpu/api.hpp"
#include "webgpu/dispatch.hpp"

namespace ceras::webgpu {

class Device {
 public:
  Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const std::string& name() const { return name_; }
  bool isSoftware() const { return software_; }
  bool hasTimestamps() const { return timestamps_; }
  const Limits& limits() const { return limits_; }
  WGPUDevice handle() const { return device_.get(); }
  double secondsPerTick() const;

  /// Throws what has been reported since the last call.
  void check();

  /// It is zeroed, and holds whole vectors.
  Owned<WGPUBuffer> buffer(uint64_t bytes, WGPUBufferUsage usage);
  void write(WGPUBuffer buffer, std::span<const std::byte> bytes);
  /// Waits for submitted work. The bytes last as long as the call.
  void read(WGPUBuffer buffer, uint64_t bytes,
            const std::function<void(std::span<const std::byte>)>& use);

  /// Compiles on first use. An error in a user's shader names the line in their file.
  WGPUComputePipeline pipeline(const Dispatch& dispatch);
  /// `inputs` are read-only, and a uniform comes after the `outputs`, if `uniform` says so.
  WGPUBindGroupLayout layout(size_t inputs, size_t outputs, bool uniform);
  Owned<WGPUBindGroup> bindGroup(WGPUBindGroupLayout layout,
                                 std::span<const WGPUBindGroupEntry> entries);

  /// Records commands and validates them.
  Owned<WGPUCommandBuffer> record(const std::function<void(WGPUCommandEncoder)>& commands);
  void submit(const std::function<void(WGPUCommandEncoder)>& commands);
  void wait();

 private:
  void chooseAdapter();
  void openDevice();

  std::string name_;
  bool software_ = false;
  bool timestamps_ = false;
  Limits limits_;
  /// These two outlive the device, whose callbacks write them.
  std::string error_;
  std::string lost_;
  Owned<WGPUInstance> instance_{nullptr, nullptr};
  Owned<WGPUAdapter> adapter_{nullptr, nullptr};
  Owned<WGPUDevice> device_{nullptr, nullptr};
  Owned<WGPUQueue> queue_{nullptr, nullptr};
  std::map<std::tuple<size_t, size_t, bool>, Owned<WGPUBindGroupLayout>> layouts_;
  std::map<std::pair<WGPUBindGroupLayout, std::string>, Owned<WGPUComputePipeline>> pipelines_;
};

}  // namespace ceras::webgpu
