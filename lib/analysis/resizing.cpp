#include "analysis/resizing.hpp"

#include <algorithm>

#include "ops/infer.hpp"

namespace ceras::analysis {

bool fitParameters(const Node& layer, OpCall& call, int64_t axis, int64_t old, int64_t wanted) {
  const auto fits = [&] {
    try {
      const Types results = inferCall(*layer.op(), call);
      return std::ranges::all_of(results,
                                 [&](const TensorType& y) { return y.dim(axis).is(wanted); });
    } catch (const Error&) {
      return false;
    }
  };
  for (size_t i = 0; i < call.operands.size() && !fits(); ++i) {
    Tensor& parameter = call.operands[i].value;
    if (!parameter || parameter.dtype() != DType::Int64 ||
        parameter.shape() != Ints{layer.output()->type().rank()})
      continue;
    Ints sizes = parameter.values<int64_t>();
    if (sizes[axis] != old) continue;
    sizes[axis] = wanted;
    parameter = Tensor::ofInts(sizes);
  }
  return fits();
}

Ints shapeOperandFor(const TensorType& type, int64_t axis, int64_t size) {
  Ints shape;
  for (const Dim& dim : type.shape.value_or(Shape()))
    shape.push_back(dim.known() ? dim.value() : -1);
  if (std::ranges::count(shape, -1) > 1) return {};
  shape.at(axis) = size;
  return shape;
}

bool cutsAlong(const AxisRoutes& routes, int64_t axis) {
  return std::ranges::all_of(routes, [](const AxisRoute& route) { return route.operand == 0; }) &&
         std::ranges::any_of(
             routes, [&](const AxisRoute& route) { return route.axis == axis && route.part; });
}

}  // namespace ceras::analysis
