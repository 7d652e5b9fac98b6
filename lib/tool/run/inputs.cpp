#include "tool/run/inputs.hpp"

#include "eval/random.hpp"
#include "ir/dtype.hpp"
#include "ops/infer.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// A dimension takes the size that one of its name has in a given input.
Tensor seededInput(const Value& input, const Graph& graph, const Tensors& given, Random& random) {
  TensorType type = typeAsRead(input);
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    const std::string_view name = input.type().dim(axis).name();
    for (size_t i = 0; i < given.size(); ++i) {
      const Tensor& array = given[i];
      for (int64_t at = 0; at < array.rank() && !name.empty() && !type.dim(axis).known(); ++at) {
        if (graph.inputs()[i]->type().dim(at).name() == name)
          (*type.shape)[axis] = array.shape()[at];
      }
    }
  }
  if (type.shape && type.rank() > 0 && !type.dim(0).known()) type.shape->front() = 1;
  if (!type.isStatic() || !isNumeric(type.dtype)) {
    fail("input '{}' is {}; give it with --input, or its shape with --input-shape", input.name(),
         input.type().str());
  }
  return random.tensor(type.dtype, type.dims());
}

}  // namespace

Tensors seededInputs(const Graph& graph, const Tensors& given) {
  Tensors seeded(given.size());
  Random random(0);
  for (size_t i = 0; i < given.size(); ++i) {
    const GraphValue& input = *graph.inputs()[i];
    if (!given[i] && !input.fallback) seeded[i] = seededInput(input, graph, given, random);
  }
  return seeded;
}

}  // namespace ceras
