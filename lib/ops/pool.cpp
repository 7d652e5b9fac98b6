// MaxPool and AveragePool. The global pools are reductions; see reduce.cpp.
#include "ops/common.hpp"
#include "ops/window.hpp"

namespace ceras::ops {
namespace {

Types inferPool(const OpCall& call) {
  const TensorType& x = call.type(0);
  return {{x.dtype, slidShape(call.attrs, call.attrs.ints("kernel_shape"), x, x.dim(1))}};
}

Arrays lowerPool(const CallSite& site) {
  using kernels::Slide;
  const Attrs& attrs = site.call.attrs;
  const Slide::Operation operation = !attrs.has("count_include_pad") ? Slide::Max
                                     : attrs.integer("count_include_pad") == 0
                                         ? Slide::Average
                                         : Slide::AverageWithPadding;
  const DType dtype = site.results[0].dtype;
  Array x = site.operand(0);
  const bool asIntegers = site.build.hasIntegerKernels() && operation == Slide::Max &&
                          x.rank() <= 4 && (dtype == DType::Int8 || dtype == DType::Int16);
  if (!asIntegers) {
    x = bitsOf(dtype) <= 16 && isInteger(dtype)
            ? site.operand(0, site.build.floatType(DType::Float32))
            : site.floats(0);
  }
  const Window window = Window::read(attrs, attrs.ints("kernel_shape"), site.call.type(0));
  refuseToFoldIf(!window.padsKnown, site.call, "this padding");
  refuseToFoldIf(operation != Slide::Max && attrs.integer("ceil_mode") != 0, site.call,
                 "an average with ceil_mode");
  return site.finish(site.build.pool(operation, x, window.axes(x.shape, site.shape())));
}

OpDef definePool(std::string name, AttrSpec own, int dilationsSince, unsigned traits = 0) {
  return {.name = std::move(name),
          .operands = {operand("x")},
          .attrs = withWindow({std::move(own), requiredAttr("kernel_shape", Ints()),
                               intAttr("ceil_mode", 0, 10),
                               optionalAttr("dilations", Ints(), dilationsSince)}),
          .traits = OpDef::Local | OpDef::Slides | OpDef::Homogeneous | traits,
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
          .run = Lowered{lowerPool},
          .routes = batchAndChannels};
}

}  // namespace

void addPools(OpRegistry& registry) {
  registry.add(definePool("MaxPool", intAttr("storage_order", 0, 8), 10, OpDef::Picks));
  registry.add(definePool("AveragePool", intAttr("count_include_pad", 0), 19));
}

}  // namespace ceras::ops
