#include "webgpu/dispatch.hpp"

#include "ir/dtype.hpp"
#include "support/checked.hpp"
#include "support/embedded.hpp"
#include "support/text.hpp"

namespace ceras {

EmbeddedFiles shaderFiles();

namespace webgpu {
namespace {

DType heldAs(DType dtype) { return scalarOf(dtype) == "f32" ? DType::Float32 : DType::Int32; }

}  // namespace

Words& Words::add(std::initializer_list<int64_t> integers) {
  for (const int64_t integer : integers) {
    if (integer < INT32_MIN || integer > INT32_MAX)
      fail<Unsupported>("it is too large for 32-bit indices");
    addBits(static_cast<uint32_t>(integer));
  }
  return *this;
}

std::array<uint32_t, 3> foldedGroups(int64_t count, const Limits& limits) {
  const int64_t rows = std::max<int64_t>(ceilDiv(count, limits.groupsPerDimension), 1);
  if (rows > UINT16_MAX) fail<Unsupported>("it needs {} workgroups, which is too many", count);
  return {static_cast<uint32_t>(ceilDiv(count, rows)), static_cast<uint32_t>(rows), 1};
}

std::string builtinSource(std::string_view file, const std::string& given) {
  std::string source;
  for (const char* helpers : {"common.wgsl", "activations.wgsl", "arithmetic.wgsl"})
    source += textOf(shaderFiles(), helpers);
  return source + given + (file.empty() ? "" : textOf(shaderFiles(), file));
}

std::string_view scalarOf(DType dtype) {
  if (dtype == DType::Float64 || !isNumeric(dtype))
    fail<Unsupported>("WebGPU has no {}", nameOf(dtype));
  return isFloat(dtype) ? "f32" : "i32";
}

Tensor toDevice(const Tensor& x) {
  Tensor held = x.as(heldAs(x.dtype()));
  if (!isFloat(x.dtype()) && held.values<double>() != x.values<double>())
    fail("an integer does not fit WebGPU's 32 bits");
  return held;
}

Tensor fromDevice(std::span<const std::byte> bytes, DType dtype, const Ints& shape) {
  return Tensor::copyOf(heldAs(dtype), shape, bytes).as(dtype);
}

}  // namespace webgpu
}  // namespace ceras
