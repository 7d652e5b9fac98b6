// SparseConstant: zeros of `shape`, with `values` at `indices`, which are positions in the
// flattened tensor or rows of coordinates. It stands for ONNX's sparse tensors.
#include <cstring>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

Types inferSparse(const OpCall& call) {
  expectRank(call, 0, 1, "the values");
  const TensorType y = TensorType::of(call.type(0).dtype, call.attrs.ints("shape"));
  const TensorType& indices = call.type(1);
  if (contradicts(indices, {indices.dtype, Shape{call.type(0).dim(0)}}) &&
      contradicts(indices, {indices.dtype, Shape{call.type(0).dim(0), y.rank()}}))
    fail("the indices {} do not fit the values {}", indices.str(), call.type(0).str());
  return {y};
}

Tensors runSparse(const OpCall& call, const Types& out) {
  const Tensor& values = call.value(0);
  if (!isNumeric(values.dtype()))
    fail<Unsupported>("there is no kernel for {}", nameOf(values.dtype()));
  Tensor y = Tensor::allocate(values.dtype(), out[0].dims());
  const Ints sizes = call.value(1).rank() == 1 ? Ints{y.size()} : y.shape();
  const Ints indices = call.value(1).values<int64_t>();
  const int64_t width = byteSize(y.dtype(), 1);
  std::memset(y.mutableData<std::byte>(), 0, y.bytes().size());
  auto index = indices.begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t at = 0;
    for (const int64_t size : sizes) {
      if (*index < 0 || *index >= size) fail("index {} is outside an axis of {}", *index, size);
      at = at * size + *index++;
    }
    std::memcpy(y.mutableData<std::byte>() + at * width, &values.bytes()[i * width], width);
  }
  return {y};
}

}  // namespace

void addSparseConstant(OpRegistry& registry) {
  registry.add({.name = "SparseConstant",
                .operands = {operand("values"), operand("indices", OperandSpec::Index)},
                .attrs = {requiredAttr("shape", Ints())},
                .infer = inferSparse,
                .run = runSparse});
}

}  // namespace ceras::ops
