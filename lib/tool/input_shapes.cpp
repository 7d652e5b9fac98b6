#include <algorithm>

#include "ir/dtype.hpp"
#include "ops/infer.hpp"
#include "support/text.hpp"
#include "tool/job.hpp"

namespace ceras {
namespace {

GraphValue& inputNamed(const Graph& graph, const std::string& name) {
  std::vector<GraphValue*> required;
  std::vector<std::string> names;
  for (GraphValue* input : graph.inputs()) {
    if (input->name() == name) return *input;
    if (input->fallback) continue;
    required.push_back(input);
    names.push_back(input->name());
  }
  if (name.empty() && required.size() == 1) return *required[0];
  if (name.empty()) fail("name one of the inputs: {}", join(names, ", "));
  const std::string hint = suggestion(name, names);
  fail("there is no input '{}'{}", name,
       hint.empty() ? "; the inputs are " + join(names, ", ") : hint);
}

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
      restate(GraphValue::of(result)->declared, result->type());
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i)
    restate(graph.outputDeclarations[i], graph.outputs()[i]->type());
}

}  // namespace

void fixInputShapes(Graph& graph, const std::vector<InputShape>& shapes) {
  for (const InputShape& shape : shapes) {
    GraphValue& input = inputNamed(graph, shape.name);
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

}  // namespace ceras
