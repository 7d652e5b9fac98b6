// MaxPool and AveragePool. The global pools are reductions; see reduce.cpp.
#include "ops/common.hpp"
#include "ops/window.hpp"

namespace ceras::ops {
namespace {

Types inferPool(const OpCall& call) {
  const TensorType& x = call.type(0);
  return {{x.dtype, slidShape(call.attrs, call.attrs.ints("kernel_shape"), x, x.dim(1))}};
}

Tensors runPool(const OpCall& call, const Types& out) {
  using kernels::Pooling;
  const Attrs& attrs = call.attrs;
  const Pooling pooling = !attrs.has("count_include_pad")           ? Pooling::Max
                          : attrs.integer("count_include_pad") == 0 ? Pooling::Average
                                                                    : Pooling::AverageWithPadding;
  const Ints shape = out[0].dims();
  const kernels::Axes axes = Window::read(attrs, attrs.ints("kernel_shape"), call.type(0))
                                 .axes(call.value(0).shape(), shape);
  const DType dtype = out[0].dtype;
  const DType wide = bitsOf(dtype) == 8 && isInteger(dtype) ? DType::Float32 : dtype;
  const Tensor pooled = computeFloats(call, wide, [&]<class T>(T) {
    const Tensor x = load<T>(call, 0);
    Tensor y = Tensor::allocate(kDTypeOf<T>, shape);
    kernels::pool(pooling, shape[0] * shape[1], axes, x.data<T>(), y.mutableData<T>());
    return y;
  });
  return {pooled.as(dtype)};
}

OpDef definePool(std::string name, AttrSpec own, int dilationsSince) {
  return {.name = std::move(name),
          .operands = {operand("x")},
          .attrs = withWindow({std::move(own), requiredAttr("kernel_shape", Ints()),
                               intAttr("ceil_mode", 0, 10),
                               optionalAttr("dilations", Ints(), dilationsSince)}),
          .traits = OpDef::Local,
          // Runtimes disagree on the size of the result when auto_pad meets either of these.
          .accepts =
              [](const Attrs& attrs) {
                const bool dilated =
                    attrs.has("dilations") && !allEqual(attrs.ints("dilations"), 1);
                return attrs.text("auto_pad") == "NOTSET" ||
                       (attrs.integer("ceil_mode") == 0 && !dilated);
              },
          .complete = [](const OpCall&,
                         Attrs& attrs) { implyWindow(attrs, Ints(attrs.ints("kernel_shape"))); },
          .infer = inferPool,
          .run = runPool};
}

}  // namespace

void addPools(OpRegistry& registry) {
  registry.add(definePool("MaxPool", intAttr("storage_order", 0, 8), 10));
  registry.add(definePool("AveragePool", intAttr("count_include_pad", 0), 19));
}

}  // namespace ceras::ops
