// A graph's quantization annotations stay encoded among its notes. They say which integers a tensor
// holds and which other tensors are its scale and zero point, so all that they name is marked.
#include <unordered_set>

#include "formats/onnx/fields.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/wire.hpp"

namespace ceras {

void markAnnotatedValues(Graph& root) {
  std::unordered_set<std::string> names;
  forEachGraph(root, [&](const Graph& graph) {
    for (const onnx::Field& annotation : onnx::fieldsOf(graph.notes.extra)) {
      if (annotation.number != onnx::GraphField::Annotation) continue;
      for (const onnx::Field& field : onnx::fieldsOf(annotation.bytes())) {
        if (field.number == onnx::PairField::First) names.insert(field.text());
        if (field.number == onnx::PairField::Second) names.insert(field.textPair().second);
      }
    }
  });
  if (names.empty()) return;
  const auto mark = [&](GraphValue* value) { value->annotated = names.contains(value->name()); };
  forEachGraph(root, [&](Graph& graph) {
    for (GraphValue* input : graph.inputs()) mark(input);
    for (GraphValue& weight : graph.weights()) mark(&weight);
    for (GraphNode& node : graph.nodes()) {
      for (size_t i = 0; i < node.outputs().size(); ++i) mark(node.result(i));
    }
  });
}

}  // namespace ceras
