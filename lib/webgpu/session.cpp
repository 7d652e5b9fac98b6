#include <cstring>
#include <numeric>

#include "support/text.hpp"
#include "webgpu/device.hpp"
#include "webgpu/slots.hpp"
#include "webgpu/webgpu.hpp"

namespace ceras::webgpu {
namespace {

/// By the codes in arithmetic.wgsl.
constexpr std::array kFaults{"", "an integer does not fit WebGPU's 32 bits",
                             "integer division by zero", "an index is outside its axis"};

/// A dispatch that is ready to be recorded.
struct Launch {
  WGPUComputePipeline pipeline;
  Owned<WGPUBindGroup> bindings;
  std::array<uint32_t, 3> groups;
};

class GpuSession : public Session {
 public:
  GpuSession(Device& device, plan::Plan plan, const Limits& limits)
      : device_(device), plan_(std::move(plan)) {
    std::vector<std::vector<Dispatch>> byLayer = dispatchesOf(plan_, limits);
    const Slots layout(plan_, byLayer);
    std::vector<WGPUBuffer> slots;
    slots.reserve(layout.bytes.size());
    for (const int64_t bytes : layout.bytes) slots.push_back(storage(bytes));
    for (const auto& [buffer, slot] : layout.ofBuffer) homes_[buffer] = slots[slot];
    activationBytes_ = std::accumulate(layout.bytes.begin(), layout.bytes.end(), int64_t{0});
    spare_ = storage(0);
    fault_ = storage(4);
    faultGroup_ = device_.bindGroup(device_.layout(0, 1, false),
                                    std::array{WGPUBindGroupEntry{.buffer = fault_, .size = 4}});
    for (size_t i = 0; i < byLayer.size(); ++i) {
      if (i < plan_.layers.size()) plan_.layers[i].dispatches = byLayer[i].size();
      withContext([&] { return describe(i); }, [&] { prepare(byLayer[i]); });
    }
    for (const plan::Port& port : plan_.outputs) readbackBytes_ += 4 * port.array.size();
    staging_ = device_.buffer(readbackBytes_, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    plan_.steps.clear();  // With them go the weights, which the device has now.
    device_.submit([](WGPUCommandEncoder) {});
    device_.wait();
  }

  std::string device() const override { return "WebGPU: " + device_.name(); }
  const std::vector<plan::Layer>& layers() const override { return plan_.layers; }
  int64_t activationBytes() const override { return activationBytes_; }

  Tensors run(const Tensors& inputs, const Probe& probe) override {
    auto port = plan_.inputs.begin();
    for (const Tensor& x : inputs) {
      if (!x) continue;
      withContext([&] { return fmt::format("input '{}'", port->name); },
                  [&] { device_.write(homeOf(port->array.buffer), toDevice(x).bytes()); });
      ++port;
    }
    size_t next = 0;
    for (; (probe.timed || probe.computed) && next < plan_.layers.size(); ++next)
      watch(next, probe);
    device_.submit([&](WGPUCommandEncoder encoder) {
      encode(encoder, std::span(launches_).subspan(next), nullptr);
      wgpu().CommandEncoderCopyBufferToBuffer(encoder, fault_, 0, staging_.get(), 0, 4);
      wgpu().CommandEncoderClearBuffer(encoder, fault_, 0, 4);
      uint64_t at = 4;
      for (const auto& [name, y] : plan_.outputs) {
        wgpu().CommandEncoderCopyBufferToBuffer(encoder, homeOf(y.buffer), 0, staging_.get(), at,
                                                4 * y.size());
        at += 4 * y.size();
      }
    });
    Tensors outputs;
    device_.read(staging_.get(), readbackBytes_, [&](std::span<const std::byte> bytes) {
      if (bytes[0] != std::byte{0})
        fail("{}; --device cpu may tell where", kFaults.at(static_cast<size_t>(bytes[0])));
      size_t at = 4;
      for (const auto& [name, y] : plan_.outputs) {
        outputs.push_back(fromDevice(bytes.subspan(at, 4 * y.size()), y.dtype(), y.shape));
        at += 4 * y.size();
      }
    });
    return outputs;
  }

 private:
  std::string describe(size_t layer) const {
    return layer < plan_.layers.size() ? plan_.layers[layer].describe() : "the outputs";
  }

  WGPUBuffer keep(uint64_t bytes, WGPUBufferUsage usage) {
    return buffers_.emplace_back(device_.buffer(bytes, usage | WGPUBufferUsage_CopyDst)).get();
  }
  WGPUBuffer storage(int64_t bytes) {
    return keep(bytes, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc);
  }

  WGPUBuffer homeOf(const BufferRef& buffer) {
    if (!buffer) return spare_;
    WGPUBuffer& home = homes_[buffer.get()];
    if (home) return home;
    home = storage(4 * buffer->count);
    if (buffer->kind == plan::Buffer::Constant)
      device_.write(home, toDevice(buffer->elements).bytes());
    return home;
  }

  void prepare(const std::vector<Dispatch>& dispatches) {
    std::vector<Launch>& launches = launches_.emplace_back();
    for (const Dispatch& dispatch : dispatches) {
      WGPUComputePipeline pipeline = device_.pipeline(dispatch);
      if (dispatch.groups[0] == 0)
        fail("{}: give main's @workgroup_size as numbers, or as constants that are numbers",
             dispatch.label);
      std::vector<WGPUBindGroupEntry> entries;
      const auto bind = [&](WGPUBuffer buffer, uint64_t size) {
        entries.push_back(
            {.binding = static_cast<uint32_t>(entries.size()), .buffer = buffer, .size = size});
      };
      for (const auto* buffers : {&dispatch.inputs, &dispatch.outputs}) {
        for (const BufferRef& buffer : *buffers)
          bind(homeOf(buffer), dispatch.isUsers && buffer && buffer->count > 0 ? 4 * buffer->count
                                                                               : WGPU_WHOLE_SIZE);
      }
      const auto words = std::as_bytes(std::span(dispatch.uniform.all()));
      bind(keep(words.size(), WGPUBufferUsage_Uniform), WGPU_WHOLE_SIZE);
      device_.write(entries.back().buffer, words);
      launches.push_back(
          {pipeline,
           device_.bindGroup(device_.layout(dispatch.inputs.size(), dispatch.outputs.size(), true),
                             entries),
           dispatch.groups});
    }
    // Some mistakes show only when a dispatch is recorded, and here they get the layer's name.
    device_.record([&](WGPUCommandEncoder encoder) { encode(encoder, {&launches, 1}, nullptr); });
  }

  void encode(WGPUCommandEncoder encoder, std::span<const std::vector<Launch>> layers,
              const WGPUComputePassTimestampWrites* timestamps) const {
    const Api& api = wgpu();
    const WGPUComputePassDescriptor descriptor{.timestampWrites = timestamps};
    const auto pass = own(api.CommandEncoderBeginComputePass(encoder, &descriptor),
                          api.ComputePassEncoderRelease);
    api.ComputePassEncoderSetBindGroup(pass.get(), 1, faultGroup_.get(), 0, nullptr);
    for (const std::vector<Launch>& launches : layers) {
      for (const auto& [pipeline, bindings, groups] : launches) {
        api.ComputePassEncoderSetPipeline(pass.get(), pipeline);
        api.ComputePassEncoderSetBindGroup(pass.get(), 0, bindings.get(), 0, nullptr);
        api.ComputePassEncoderDispatchWorkgroups(pass.get(), groups[0], groups[1], groups[2]);
      }
    }
    api.ComputePassEncoderEnd(pass.get());
  }

  void fetch(WGPUBuffer source, uint64_t bytes,
             const std::function<void(std::span<const std::byte>)>& use) {
    const auto copy = device_.buffer(bytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    device_.submit([&](WGPUCommandEncoder encoder) {
      wgpu().CommandEncoderCopyBufferToBuffer(encoder, source, 0, copy.get(), 0, bytes);
    });
    device_.read(copy.get(), bytes, use);
  }

  /// Runs one layer by itself. Its time is the device's own.
  void watch(size_t layer, const Probe& probe) {
    if (probe.timed && !queries_) {
      if (!device_.hasTimestamps())
        fail("this adapter has no timestamps, so it cannot be profiled");
      const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = 2};
      queries_ =
          own(wgpu().DeviceCreateQuerySet(device_.handle(), &descriptor), wgpu().QuerySetRelease);
      ticks_ = keep(16, WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
    }
    const bool timed = probe.timed && !launches_[layer].empty();
    device_.submit([&](WGPUCommandEncoder encoder) {
      const WGPUComputePassTimestampWrites timestamps{queries_.get(), 0, 1};
      encode(encoder, {&launches_[layer], 1}, timed ? &timestamps : nullptr);
      if (timed) wgpu().CommandEncoderResolveQuerySet(encoder, queries_.get(), 0, 2, ticks_, 0);
    });
    if (timed) {
      fetch(ticks_, 16, [&](std::span<const std::byte> bytes) {
        std::array<int64_t, 2> ticks{};
        std::memcpy(ticks.data(), bytes.data(), sizeof ticks);
        probe.timed(layer, static_cast<double>(std::max<int64_t>(ticks[1] - ticks[0], 0)) *
                               device_.secondsPerTick());
      });
    }
    if (!probe.computed) return;
    for (const plan::Port& result : plan_.layers[layer].results) {
      const plan::Buffer& buffer = *result.array.buffer;
      fetch(homeOf(result.array.buffer), 4 * buffer.count, [&](std::span<const std::byte> bytes) {
        probe.computed(
            layer, result.name,
            plan::elementsOf(result.array, fromDevice(bytes, buffer.dtype, {buffer.count})));
      });
    }
  }

  Device& device_;
  plan::Plan plan_;
  std::vector<Owned<WGPUBuffer>> buffers_;
  std::unordered_map<const plan::Buffer*, WGPUBuffer> homes_;
  /// By layer, and then those for the outputs.
  std::vector<std::vector<Launch>> launches_;
  int64_t activationBytes_ = 0;
  WGPUBuffer spare_ = nullptr;
  WGPUBuffer fault_ = nullptr;
  Owned<WGPUBindGroup> faultGroup_{nullptr, nullptr};
  /// It receives the fault flag, and then the outputs.
  Owned<WGPUBuffer> staging_{nullptr, nullptr};
  uint64_t readbackBytes_ = 4;
  Owned<WGPUQuerySet> queries_{nullptr, nullptr};
  WGPUBuffer ticks_ = nullptr;
};

class NativeGpu : public Gpu {
 public:
  std::string name() const override { return device_.name(); }
  bool isSoftware() const override { return device_.isSoftware(); }
  std::unique_ptr<Session> open(plan::Plan plan, uint32_t mostGroups) override {
    Limits limits = device_.limits();
    if (mostGroups > 0) limits.groupsPerDimension = mostGroups;
    return std::make_unique<GpuSession>(device_, std::move(plan), limits);
  }

 private:
  Device device_;
};

}  // namespace

std::unique_ptr<Gpu> openGpu() { return std::make_unique<NativeGpu>(); }

}  // namespace ceras::webgpu
