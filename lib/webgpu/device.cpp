#include "webgpu/device.hpp"

#include <csignal>
#include <cstdlib>
#include <utility>

#include <unistd.h>

#include "support/text.hpp"

namespace ceras::webgpu {
namespace {

/// wgpu-native aborts if the device is lost while work is submitted or awaited. It has said why by
/// then, and this turns the abort into the exit code of a failure.
class AbortGuard {
 public:
  AbortGuard() : previous_(std::signal(SIGABRT, leave)) {}
  AbortGuard(const AbortGuard&) = delete;
  AbortGuard& operator=(const AbortGuard&) = delete;
  ~AbortGuard() { std::signal(SIGABRT, previous_); }

 private:
  static void leave(int /*signal*/) {
    constexpr std::string_view kMessage =
        "error: the WebGPU device was lost; a shader may have run for too long\n";
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
    ::_exit(1);
  }

  void (*previous_)(int);
};

/// Where a callback leaves what it is given. wgpu-native calls those of requests at once.
template <class Handle>
struct Answer {
  Handle handle = nullptr;
  std::string message;

  template <class Status>
  static void receive(Status /*status*/, Handle given, WGPUStringView text, void* answer,
                      void* /*unused*/) {
    *static_cast<Answer*>(answer) = {given, std::string(textOf(text))};
  }
};

std::string_view backendName(WGPUBackendType backend) {
  return backend == WGPUBackendType_Vulkan  ? "Vulkan"
         : backend == WGPUBackendType_Metal ? "Metal"
                                            : "Direct3D";
}

/// The report without its opening formula.
std::string tidied(std::string report) {
  constexpr std::string_view kOpening = "Caused by:";
  if (const size_t opening = report.find(kOpening); opening != std::string::npos)
    report.erase(0, report.find('\n', report.find("In wgpu", opening)));
  report.erase(0, report.find_first_not_of(" \n"));
  report.erase(report.find_last_not_of(" \n") + 1);
  return report;
}

/// Begins with "file:line:column: " where the compiler shows a place.
std::string shaderError(const std::string& report, const std::string& label) {
  constexpr std::string_view kArrow = "┌─ ";
  constexpr std::string_view kMargin = "│ ";
  std::string text = tidied(report);
  const size_t arrow = text.find(kArrow);
  if (arrow == std::string::npos) return label + ": " + text;
  const size_t end = text.find('\n', arrow);
  const size_t line = text.rfind(':', text.rfind(':', end) - 1);
  std::string position = label + text.substr(line, end - line);
  // The arrow may name the start of a function. The last carets are under the mistake itself.
  if (const size_t carets = text.rfind(" ^"); carets != std::string::npos && carets > end) {
    const size_t below = text.rfind('\n', carets);
    const size_t above = text.rfind('\n', below - 1);
    const size_t margin = text.rfind(kMargin, carets) + kMargin.size();
    if (const long number = std::strtol(&text[above], nullptr, 10); number > 0 && margin > below)
      position = fmt::format("{}:{}:{}", label, number, carets + 2 - margin);
  }
  return position + ": " +
         text.replace(arrow + kArrow.size(), end - arrow - kArrow.size(), position);
}

}  // namespace

Device::Device() {
  // Without a desktop, Mesa's layer that picks the display's GPU only prints errors.
  if (!std::getenv("XDG_RUNTIME_DIR") && !std::getenv("MESA_VK_DEVICE_SELECT"))
    ::setenv("NODEVICE_SELECT", "1", 0);
  const WGPUInstanceExtras extras{
      .chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
      .backends = WGPUInstanceBackend_Primary};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  instance_ = own(wgpu().CreateInstance(&descriptor), wgpu().InstanceRelease);
  chooseAdapter();
  openDevice();
}

Device::~Device() = default;

void Device::chooseAdapter() {
  Answer<WGPUAdapter> answer;
  const WGPURequestAdapterOptions options{.powerPreference = WGPUPowerPreference_HighPerformance};
  if (instance_) {
    wgpu().InstanceRequestAdapter(instance_.get(), &options,
                                  {.mode = WGPUCallbackMode_AllowSpontaneous,
                                   .callback = Answer<WGPUAdapter>::receive,
                                   .userdata1 = &answer});
  }
  if (!answer.handle)
    fail(
        "there is no WebGPU adapter; install your GPU's Vulkan driver, or 'mesa-vulkan-drivers' "
        "for one in software");
  adapter_ = own(answer.handle, wgpu().AdapterRelease);
  WGPUAdapterInfo info{};
  wgpu().AdapterGetInfo(adapter_.get(), &info);
  software_ = info.adapterType == WGPUAdapterType_CPU;
  name_ = fmt::format("{}, through {}{}", textOf(info.device), backendName(info.backendType),
                      software_ ? " in software, and not a GPU" : "");
  wgpu().AdapterInfoFreeMembers(info);
}

void Device::openDevice() {
  WGPULimits all{};
  wgpu().AdapterGetLimits(adapter_.get(), &all);
  // Indices are signed, and so are some drivers' offsets.
  limits_ = {std::min<uint32_t>(all.maxComputeWorkgroupsPerDimension, UINT16_MAX),
             all.maxStorageBuffersPerShaderStage,
             std::min<uint64_t>({all.maxStorageBufferBindingSize, all.maxBufferSize, INT32_MAX}) /
                 16 * 16};
  const WGPUFeatureName timestamps = WGPUFeatureName_TimestampQuery;
  timestamps_ = wgpu().AdapterHasFeature(adapter_.get(), timestamps) != 0;
  const auto onLoss = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView text, void* lost,
                         void*) {
    *static_cast<std::string*>(lost) =
        fmt::format("the WebGPU device was lost: {}", tidied(std::string(textOf(text))));
  };
  const auto onError = [](const WGPUDevice*, WGPUErrorType, WGPUStringView text, void* first,
                          void*) {
    if (auto* error = static_cast<std::string*>(first); error->empty()) *error = textOf(text);
  };
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = timestamps_ ? 1U : 0U,
      .requiredFeatures = &timestamps,
      .requiredLimits = &all,
      .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                 .callback = onLoss,
                                 .userdata1 = &lost_},
      .uncapturedErrorCallbackInfo = {.callback = onError, .userdata1 = &error_}};
  Answer<WGPUDevice> answer;
  wgpu().AdapterRequestDevice(adapter_.get(), &descriptor,
                              {.mode = WGPUCallbackMode_AllowSpontaneous,
                               .callback = Answer<WGPUDevice>::receive,
                               .userdata1 = &answer});
  if (!answer.handle) fail("cannot open {}: {}", name_, tidied(answer.message));
  device_ = own(answer.handle, wgpu().DeviceRelease);
  queue_ = own(wgpu().DeviceGetQueue(handle()), wgpu().QueueRelease);
}

double Device::secondsPerTick() const {
  return wgpu().QueueGetTimestampPeriod(queue_.get()) * 1e-9;
}

void Device::check() {
  if (!lost_.empty()) throw Error(lost_);
  if (!error_.empty()) fail("WebGPU: {}", tidied(std::exchange(error_, {})));
}

Owned<WGPUBuffer> Device::buffer(uint64_t bytes, WGPUBufferUsage usage) {
  const WGPUBufferDescriptor descriptor{.usage = usage,
                                        .size = std::max<uint64_t>((bytes + 15) / 16 * 16, 16)};
  Owned<WGPUBuffer> made =
      own(wgpu().DeviceCreateBuffer(handle(), &descriptor), wgpu().BufferRelease);
  check();
  return made;
}

void Device::write(WGPUBuffer buffer, std::span<const std::byte> bytes) {
  if (!bytes.empty()) wgpu().QueueWriteBuffer(queue_.get(), buffer, 0, bytes.data(), bytes.size());
  check();
}

void Device::read(WGPUBuffer buffer, uint64_t bytes,
                  const std::function<void(std::span<const std::byte>)>& use) {
  bool mapped = false;
  const auto onMap = [](WGPUMapAsyncStatus status, WGPUStringView, void* done, void*) {
    *static_cast<bool*>(done) = status == WGPUMapAsyncStatus_Success;
  };
  wgpu().BufferMapAsync(
      buffer, WGPUMapMode_Read, 0, bytes,
      {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = onMap, .userdata1 = &mapped});
  wait();
  if (!mapped) fail("the WebGPU device was lost: its results cannot be read");
  const auto unmapping = own(buffer, wgpu().BufferUnmap);
  use({static_cast<const std::byte*>(wgpu().BufferGetConstMappedRange(buffer, 0, bytes)), bytes});
}

WGPUBindGroupLayout Device::layout(size_t inputs, size_t outputs, bool uniform) {
  const std::tuple key(inputs, outputs, uniform);
  if (const auto known = layouts_.find(key); known != layouts_.end()) return known->second.get();
  std::vector<WGPUBindGroupLayoutEntry> entries;
  for (uint32_t i = 0; i < inputs + outputs + (uniform ? 1 : 0); ++i) {
    const WGPUBufferBindingType type = i < inputs ? WGPUBufferBindingType_ReadOnlyStorage
                                       : i < inputs + outputs ? WGPUBufferBindingType_Storage
                                                              : WGPUBufferBindingType_Uniform;
    entries.push_back(
        {.binding = i, .visibility = WGPUShaderStage_Compute, .buffer = {.type = type}});
  }
  const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(),
                                                 .entries = entries.data()};
  auto made =
      own(wgpu().DeviceCreateBindGroupLayout(handle(), &descriptor), wgpu().BindGroupLayoutRelease);
  check();
  return layouts_.emplace(key, std::move(made)).first->second.get();
}

WGPUComputePipeline Device::pipeline(const Dispatch& dispatch) {
  const std::array groups{layout(dispatch.inputs.size(), dispatch.outputs.size(), true),
                          layout(0, 1, false)};
  std::pair key(groups[0], dispatch.source);
  if (const auto known = pipelines_.find(key); known != pipelines_.end())
    return known->second.get();
  const auto checkShader = [&] {
    if (!error_.empty()) throw Error(shaderError(std::exchange(error_, {}), dispatch.label));
    check();
  };
  const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL}, viewOf(dispatch.source)};
  const WGPUShaderModuleDescriptor moduleDescriptor{&source.chain, viewOf(dispatch.label)};
  const auto module =
      own(wgpu().DeviceCreateShaderModule(handle(), &moduleDescriptor), wgpu().ShaderModuleRelease);
  checkShader();
  const WGPUPipelineLayoutDescriptor layoutDescriptor{
      .bindGroupLayoutCount = dispatch.isUsers ? 1U : 2U, .bindGroupLayouts = groups.data()};
  const auto whole = own(wgpu().DeviceCreatePipelineLayout(handle(), &layoutDescriptor),
                         wgpu().PipelineLayoutRelease);
  const WGPUComputePipelineDescriptor descriptor{
      .layout = whole.get(), .compute = {.module = module.get(), .entryPoint = viewOf("main")}};
  auto made =
      own(wgpu().DeviceCreateComputePipeline(handle(), &descriptor), wgpu().ComputePipelineRelease);
  checkShader();
  return pipelines_.emplace(std::move(key), std::move(made)).first->second.get();
}

Owned<WGPUBindGroup> Device::bindGroup(WGPUBindGroupLayout layout,
                                       std::span<const WGPUBindGroupEntry> entries) {
  const WGPUBindGroupDescriptor descriptor{
      .layout = layout, .entryCount = entries.size(), .entries = entries.data()};
  auto made = own(wgpu().DeviceCreateBindGroup(handle(), &descriptor), wgpu().BindGroupRelease);
  check();
  return made;
}

Owned<WGPUCommandBuffer> Device::record(const std::function<void(WGPUCommandEncoder)>& commands) {
  const auto encoder =
      own(wgpu().DeviceCreateCommandEncoder(handle(), nullptr), wgpu().CommandEncoderRelease);
  check();
  commands(encoder.get());
  auto recorded =
      own(wgpu().CommandEncoderFinish(encoder.get(), nullptr), wgpu().CommandBufferRelease);
  check();
  return recorded;
}

void Device::submit(const std::function<void(WGPUCommandEncoder)>& commands) {
  const Owned<WGPUCommandBuffer> recorded = record(commands);
  const std::array list{recorded.get()};
  const AbortGuard guard;
  wgpu().QueueSubmit(queue_.get(), list.size(), list.data());
}

void Device::wait() {
  const AbortGuard guard;
  wgpu().DevicePoll(handle(), 1, nullptr);
  check();
}

}  // namespace ceras::webgpu
