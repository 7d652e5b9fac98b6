// A plan as dispatches of WGSL shaders. Every element has 32 bits on the device: a float is an f32,
// and an integer or a bool an i32.
#pragma once

#include <bit>
#include <unordered_map>

#include "plan/plan.hpp"

namespace ceras::webgpu {

using BufferRef = std::shared_ptr<plan::Buffer>;

struct Limits {
  uint32_t groupsPerDimension = 65535;
  uint32_t storageBuffers = 8;
  uint64_t bindingBytes = uint64_t{128} << 20U;
};

/// The contents of a uniform buffer.
class Words {
 public:
  /// Throws Unsupported beyond 32 bits.
  Words& add(std::initializer_list<int64_t> integers);
  Words& addReal(float real) { return addBits(std::bit_cast<uint32_t>(real)); }
  Words& addBits(uint32_t bits) {
    words_.push_back(bits);
    return *this;
  }
  const std::vector<uint32_t>& all() const { return words_; }

 private:
  std::vector<uint32_t> words_;
};

/// Its bindings are the inputs, the outputs and then the uniform.
struct Dispatch {
  /// For messages: the name of a user's file, or of a built-in shader.
  std::string label;
  std::string source;
  /// A null one is bound to a spare buffer.
  std::vector<BufferRef> inputs;
  std::vector<BufferRef> outputs;
  Words uniform;
  /// Zeros if a shader does not show its workgroup size. The compiler may have more to say of it.
  std::array<uint32_t, 3> groups{1, 1, 1};
  /// It sees buffers of exactly its arrays' sizes, and no fault flag.
  bool isUsers = false;
};

/// The threads of a built-in shader's workgroup.
inline constexpr int64_t kThreads = 256;

/// `count` workgroups, in as few rows as the limit allows.
std::array<uint32_t, 3> foldedGroups(int64_t count, const Limits& limits);
/// The named file of shaders/, behind the helpers that all may use and then `given`.
std::string builtinSource(std::string_view file, const std::string& given = {});
/// "f32" or "i32". Throws Unsupported for a dtype that is neither.
std::string_view scalarOf(DType dtype);
/// The elements as the device holds them, and back. Throws Error for an integer beyond 32 bits.
Tensor toDevice(const Tensor& x);
Tensor fromDevice(std::span<const std::byte> bytes, DType dtype, const Ints& shape);

/// Whether fuseElementwise takes this step.
bool isElementwise(const plan::Step& step);
/// One dispatch for the last of `steps`, and for as many before it as can be computed on the way.
/// Removes them from `steps`. `readers` counts how often each buffer is read, or kept as a result.
Dispatch fuseElementwise(std::span<const plan::Step>& steps,
                         const std::unordered_map<const plan::Buffer*, size_t>& readers,
                         const Limits& limits);

/// docs/webgpu.md describes the bindings.
Dispatch userDispatch(const plan::Step& step, const ShaderCall& call, const Limits& limits);

/// By layer, and then those that write the outputs. Throws Unsupported, naming the layer.
std::vector<std::vector<Dispatch>> dispatchesOf(const plan::Plan& plan, const Limits& limits);

}  // namespace ceras::webgpu
