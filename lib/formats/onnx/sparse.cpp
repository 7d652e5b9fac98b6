#include "formats/onnx/sparse.hpp"

#include <algorithm>

#include "formats/onnx/fields.hpp"
#include "formats/onnx/wire.hpp"
#include "ir/dtype.hpp"
#include "ops/infer.hpp"
#include "support/text.hpp"

namespace ceras::onnx {
namespace {

constexpr const char* kSparseConstant = "SparseConstant";
constexpr int64_t kFirstSparseOpset = 11;

Tensor densified(const OpRegistry& ops, const Attrs& attrs, const Tensor& values,
                 const Tensor& indices) {
  constexpr int64_t kMostElements = int64_t{1} << 28U;
  if (elementCount(attrs.ints("shape")) > kMostElements)
    fail("a sparse tensor of more than 2^28 elements cannot be made dense");
  return runCall(*ops.find(kSparseConstant, kLastOpset),
                 {attrs, {{true, values.type(), values}, {true, indices.type(), indices}}})[0];
}

Message encodePart(const Tensor& tensor) {
  Message message;
  for (const int64_t dim : tensor.shape()) message.integer(TensorField::Dims, dim);
  message.integer(TensorField::DType, static_cast<int64_t>(tensor.dtype()));
  if (tensor.dtype() != DType::String)
    return message.text(TensorField::Raw, asText(tensor.bytes()));
  for (const std::string& text : tensor.strings()) message.text(TensorField::Strings, text);
  return message;
}

}  // namespace

void addSparseTensor(std::string_view message, TensorReader& tensors, UnlinkedGraph& graph,
                     std::string name) {
  UnlinkedTensor values;
  UnlinkedTensor indices{.tensor = Tensor::ofInts({})};
  Ints shape;
  for (const Field& field : fieldsOf(message)) {
    if (field.number == SparseTensorField::Values) values = tensors.read(field.bytes());
    if (field.number == SparseTensorField::Indices) indices = tensors.read(field.bytes());
    if (field.number == SparseTensorField::Dims) field.appendIntegers(shape);
  }
  if (name.empty()) name = values.name;
  if (!values.tensor || name.empty()) fail("a sparse tensor has no values or no name");
  values.name = name + ".sparse_values";
  indices.name = name + ".sparse_indices";
  graph.nodes.push_back({.type = kSparseConstant,
                         .inputs = {values.name, indices.name},
                         .outputs = {name},
                         .attrs = {{"shape", shape}}});
  graph.tensors.push_back(std::move(values));
  graph.tensors.push_back(std::move(indices));
}

std::optional<std::string_view> sparseValueOf(const UnlinkedNode& node, std::string_view message) {
  if (!node.attrs.has("sparse_value") || node.type != "Constant" || !node.domain.empty() ||
      node.outputs.size() != 1)
    return std::nullopt;
  for (const Field& attribute : fieldsOf(message)) {
    if (attribute.number != NodeField::Attribute) continue;
    for (const Field& field : fieldsOf(attribute.bytes())) {
      if (field.number == AttributeField::SparseTensor) return field.bytes();
    }
  }
  return std::nullopt;
}

void densifyFallbacks(UnlinkedGraph& graph, const OpRegistry& ops) {
  const auto take = [&](const std::string& name) {
    const auto at = std::find_if(graph.tensors.begin(), graph.tensors.end(),
                                 [&](const UnlinkedTensor& tensor) { return tensor.name == name; });
    if (at == graph.tensors.end()) fail("'{}' is not a stored tensor", name);
    Tensor tensor = at->tensor;
    graph.tensors.erase(at);
    return tensor;
  };
  std::erase_if(graph.nodes, [&](const UnlinkedNode& node) {
    const auto isResult = [&](const UnlinkedValue& input) { return input.name == node.outputs[0]; };
    if (node.type != kSparseConstant || node.inputs.size() != 2 || node.outputs.empty() ||
        std::none_of(graph.inputs.begin(), graph.inputs.end(), isResult))
      return false;
    const Tensor dense = densified(ops, node.attrs, take(node.inputs[0]), take(node.inputs[1]));
    graph.tensors.push_back({node.outputs[0], dense});
    return true;
  });
}

void lowerSparseConstant(Graph& graph, GraphNode& node, const Model& model) {
  if (!node.isStandard(kSparseConstant) || node.inputs().size() != 2) return;
  const Values parts{node.input(0), node.input(1)};
  if (!parts[0] || !parts[1] || !parts[0]->constant() || !parts[1]->constant())
    fail("{} cannot be written as ONNX: its inputs are not constant", node.describe());
  Attribute value{"sparse_value", OpaqueAttribute{AttributeKind::SparseTensor}};
  if (model.opset() >= kFirstSparseOpset) {
    Message sparse;
    sparse.message(SparseTensorField::Values, encodePart(parts[0]->constant()));
    sparse.message(SparseTensorField::Indices, encodePart(parts[1]->constant().as(DType::Int64)));
    for (const int64_t dim : node.attrs().ints("shape"))
      sparse.integer(SparseTensorField::Dims, dim);
    value.extra = Message().message(AttributeField::SparseTensor, sparse).str();
  } else {
    value = {"value",
             densified(*model.ops, node.attrs(), parts[0]->constant(), parts[1]->constant())};
  }
  node.retype("Constant");
  node.mutableAttrs() = {value};
  Graph::connect(node, {});
  graph.releaseIfUnused(parts[0]);
  if (parts[1] != parts[0]) graph.releaseIfUnused(parts[1]);
}

}  // namespace ceras::onnx
