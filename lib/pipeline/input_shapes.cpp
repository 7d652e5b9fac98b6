#include "pipeline/input_shapes.hpp"

#include <algorithm>
#include <charconv>

#include "data/dataset.hpp"
#include "ir/dtype.hpp"
#include "ops/infer.hpp"
#include "resize/resize.hpp"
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

/// With `forgets`, only their ranks.
void restateResults(Graph& graph, bool forgets = false) {
  const auto typeOf = [&](const Value* value) {
    const TensorType& type = value->type();
    return forgets && type.shape ? TensorType{type.dtype, Shape(type.rank())} : type;
  };
  for (GraphNode& node : graph.nodes()) {
    for (const Value* result : node.outputs())
      restate(graph.edit(*result).declared, typeOf(result));
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i)
    restate(graph.outputDeclarations[i], typeOf(graph.outputs()[i]));
}

/// Returns the inputs that are to change a fixed size. For now they keep it.
std::map<const Value*, Ints> fixOpenSizes(Graph& graph, const std::vector<InputShape>& shapes) {
  std::map<const Value*, Ints> changes;
  for (const InputShape& shape : shapes) {
    GraphValue& input = data::inputNamed(graph, shape.name);
    checkShape(Shape(shape.dims.begin(), shape.dims.end()));
    Ints kept = shape.dims;
    for (int64_t axis = 1; input.declared && axis < std::ssize(kept); ++axis) {
      if (const Dim own = input.declared->type.dim(axis); own.known()) kept[axis] = own.value();
    }
    const TensorType fixed = TensorType::of(input.type().dtype, kept);
    if (!input.declared || fixed.dtype == DType::Unknown ||
        contradicts(input.declared->type, fixed)) {
      fail("input '{}' is {}, which cannot become {}; its number of axes and a fixed batch stay",
           input.name(), input.type().str(), join(shape.dims, "x"));
    }
    restate(input.declared, fixed);
    if (kept != shape.dims) changes[&input] = shape.dims;
  }
  // First without the new sizes, so that a stale declaration is gone before it could be trusted.
  restateResults(graph);
  inferTypes(graph);
  restateResults(graph);
  return changes;
}

std::optional<Model> applyShapes(Model& model, const std::vector<InputShape>& shapes) {
  Graph& graph = model.graph;
  const std::map<const Value*, Ints> changes = fixOpenSizes(graph, shapes);
  if (changes.empty()) return std::nullopt;
  Model original = model.clone();
  restateResults(graph, true);
  passes::resizeInputs(graph, changes);
  for (const auto& [input, shape] : changes) restate(graph.edit(*input).declared, input->type());
  restateResults(graph);
  // Ultralytics' own programs resize images to this.
  const Ints& first = changes.begin()->second;
  for (auto& [key, text] : model.notes.metadata) {
    if (key == "imgsz" && first.size() == 4) text = listText({first[2], first[3]});
  }
  return original;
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

std::optional<Model> fixInputShapes(Model& model, const std::vector<InputShape>& shapes,
                                    const std::string& path) {
  if (shapes.empty()) return std::nullopt;
  return withContext([&] { return path + ": --input-shape"; },
                     [&] { return applyShapes(model, shapes); });
}

}  // namespace ceras
