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

/// Puts the sizes that are known now in place of the declared symbols.
void sharpen(std::shared_ptr<const Declaration>& declared, const TensorType& known) {
  if (!declared || !known.shape || contradicts(declared->type, known)) return;
  Declaration sharper{declared->type, {}, declared->notes};
  Shape& shape =
      sharper.type.shape ? *sharper.type.shape : sharper.type.shape.emplace(known.rank());
  for (int64_t axis = 0; axis < known.rank(); ++axis) {
    if (known.dim(axis).known()) shape[axis] = known.dim(axis);
  }
  if (!declared->type.isStatic())
    declared = std::make_shared<const Declaration>(std::move(sharper));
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
    sharpen(input.declared, fixed);
  }
  inferTypes(graph);
  for (GraphNode& node : graph.nodes()) {
    for (const Value* result : node.outputs())
      sharpen(GraphValue::of(result)->declared, result->type());
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i)
    sharpen(graph.outputDeclarations[i], graph.outputs()[i]->type());
}

}  // namespace ceras
