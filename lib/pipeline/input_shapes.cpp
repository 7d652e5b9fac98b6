#include "pipeline/input_shapes.hpp"

#include <algorithm>
#include <charconv>

#include "data/dataset.hpp"
#include "ir/dtype.hpp"
#include "ops/infer.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// Declares the sizes that inference knows, and no others. Symbols stay where nothing is known.
void restate(std::shared_ptr<const Declaration>& declared, const TensorType& known) {
  if (!declared || !known.shape) return;
  Declaration fresh{{declared->type.dtype, Shape()}, {}, declared->notes};
  for (int64_t axis = 0; axis < known.rank(); ++axis) {
    const Dim old = declared->type.dim(axis);
    fresh.type.shape->push_back(known.dim(axis).known() ? known.dim(axis)
                                : old.known()           ? Dim()
                                                        : old);
  }
  declared = std::make_shared<const Declaration>(std::move(fresh));
}

void restateResults(Graph& graph) {
  for (GraphNode& node : graph.nodes()) {
    for (const Value* result : node.outputs())
      restate(graph.edit(*result).declared, result->type());
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i)
    restate(graph.outputDeclarations[i], graph.outputs()[i]->type());
}

void applyShapes(Graph& graph, const std::vector<InputShape>& shapes) {
  for (const InputShape& shape : shapes) {
    GraphValue& input = data::inputNamed(graph, shape.name);
    const TensorType fixed = TensorType::of(input.type().dtype, shape.dims);
    checkShape(*fixed.shape);
    if (!input.declared || fixed.dtype == DType::Unknown ||
        contradicts(input.declared->type, fixed)) {
      fail("input '{}' is {}, which cannot become {}; only dynamic dimensions can be fixed",
           input.name(), input.type().str(), join(shape.dims, "x"));
    }
    restate(input.declared, fixed);
  }
  // First without the new sizes, so that a stale declaration is gone before it could be trusted.
  restateResults(graph);
  inferTypes(graph);
  restateResults(graph);
}

}  // namespace

InputShape parseInputShape(const std::string& argument) {
  const size_t equals = argument.rfind('=');
  InputShape shape{equals == std::string::npos ? "" : argument.substr(0, equals)};
  const char* end = argument.data() + argument.size();
  for (const char* at = argument.data() + (equals + 1);; ++at) {
    int64_t dim = 0;
    at = std::from_chars(at, end, dim).ptr;
    if (dim < 1 || (at != end && *at != 'x' && *at != ','))
      fail<UsageError>("--input-shape takes NAME=1x3x224x224, not '{}'", argument);
    shape.dims.push_back(dim);
    if (at == end) return shape;
  }
}

void fixInputShapes(Graph& graph, const std::vector<InputShape>& shapes, const std::string& path) {
  if (shapes.empty()) return;
  withContext([&] { return path + ": --input-shape"; }, [&] { applyShapes(graph, shapes); });
}

}  // namespace ceras
