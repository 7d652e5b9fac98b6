#include <algorithm>
#include <climits>

#include "formats/onnx/declarations.hpp"
#include "formats/onnx/fields.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/wire.hpp"
#include "ir/contents.hpp"
#include "support/text.hpp"

namespace ceras::onnx {
namespace {

/// The model's own, or else the oldest that has its opset.
int64_t irVersionFor(const Model& model) {
  // Before IR 4 an initializer must be an input, but a subgraph's inputs are its operator's.
  bool nestedWeights = false;
  forEachGraph(model.graph, [&](const Graph& graph) {
    nestedWeights |= !graph.isRoot && !graph.weights().empty();
  });
  if (model.irVersion > 0) return std::max<int64_t>(model.irVersion, nestedWeights ? 4 : 0);
  int64_t version = 4;
  for (const int64_t firstOpset : {10, 11, 12, 15, 19, 21, 23, 24, 25, 28})
    version += model.opset() >= firstOpset ? 1 : 0;
  return model.functions.empty() ? version : std::max<int64_t>(version, 8);
}

void addOpsets(Message& message, uint32_t field, const Opsets& opsets) {
  for (const auto& [domain, version] : opsets)
    message.message(field,
                    Message().text(PairField::First, domain).integer(PairField::Second, version));
}

void addValueInfos(Message& message, uint32_t field, const Graph& graph) {
  for (const GraphValue* value : declaredValues(graph))
    message.message(field, encodeValueInfo(*value, value->declared.get(), false));
}

class Encoder {
 public:
  /// With a `dataFile`, large tensors are laid out for that file.
  Encoder(const Model& model, std::string dataFile)
      : model_(model), irVersion_(irVersionFor(model)), dataFile_(std::move(dataFile)) {}

  Message encodeModel() {
    Message message;
    const Provenance& provenance = model_.provenance;
    message.integer(ModelField::IrVersion, irVersion_)
        .textIfAny(ModelField::Producer, provenance.producer)
        .textIfAny(ModelField::ProducerVersion, provenance.producerVersion)
        .textIfAny(ModelField::Domain, provenance.domain);
    if (provenance.modelVersion != 0)
      message.integer(ModelField::ModelVersion, provenance.modelVersion);
    message.message(ModelField::Graph, encodeGraph(model_.graph));
    addOpsets(message, ModelField::Opset, model_.opsets);
    for (const auto& function : model_.functions)
      message.message(ModelField::Function, encodeFunction(*function));
    message.notes(ModelField::Doc, ModelField::Metadata, &model_.notes);
    return message;
  }

  bool hasExternalData() const { return !external_.empty(); }

  void writeExternalData(const ByteSink& write) const {
    size_t written = 0;
    for (const auto& [offset, tensor] : external_) {
      write(std::string(offset - written, '\0'));
      write(asText(tensor.bytes()));
      written = offset + tensor.bytes().size();
    }
  }

 private:
  /// Shape inference cannot read external data, so small tensors stay in the model.
  static constexpr size_t kSmallestExternal = 1024;

  Message encodeTensor(const Tensor& tensor, std::string_view name, const Notes* notes) {
    Message message;
    for (const int64_t dim : tensor.shape()) message.integer(TensorField::Dims, dim);
    message.integer(TensorField::DType, static_cast<int64_t>(tensor.dtype()));
    message.textIfAny(TensorField::Name, name);
    const size_t size = tensor.bytes().size();
    if (tensor.dtype() == DType::String) {
      for (const std::string& text : tensor.strings()) message.text(TensorField::Strings, text);
    } else if (dataFile_.empty() || size < kSmallestExternal) {
      message.tensorBytes(TensorField::Raw, tensor);
    } else {
      const size_t alignment = size >= (size_t{1} << 20U) ? 4096 : 64;  // So that it can be mapped.
      const size_t offset = (externalSize_ + alignment - 1) / alignment * alignment;
      external_.emplace_back(offset, tensor);
      externalSize_ = offset + size;
      message.textPair(TensorField::External, "location", dataFile_)
          .textPair(TensorField::External, "offset", std::to_string(offset))
          .textPair(TensorField::External, "length", std::to_string(size))
          .integer(TensorField::Location, 1);
    }
    return message.notes(TensorField::Doc, TensorField::Metadata, notes);
  }

  Message encodeAttribute(const Attribute& attribute) {
    Message message;
    message.text(AttributeField::Name, attribute.name);
    const AttrValue& value = attribute.value;
    int32_t kind = 0;
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      kind = AttributeKind::Int;
      message.integer(AttributeField::Int, *integer);
    } else if (const auto* real = std::get_if<float>(&value)) {
      kind = AttributeKind::Float;
      message.real(AttributeField::Float, *real);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      kind = AttributeKind::String;
      message.text(AttributeField::String, *text);
    } else if (const auto* integers = std::get_if<Ints>(&value)) {
      kind = AttributeKind::Ints;
      for (const int64_t item : *integers) message.integer(AttributeField::Ints, item);
    } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
      kind = AttributeKind::Floats;
      for (const float item : *reals) message.real(AttributeField::Floats, item);
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      kind = AttributeKind::Strings;
      for (const std::string& item : *texts) message.text(AttributeField::Strings, item);
    } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
      kind = AttributeKind::Tensor;
      message.message(AttributeField::Tensor, encodeTensor(*tensor, attribute.tensorName, nullptr));
    } else {
      kind = std::get<OpaqueAttribute>(value).kind;
      message.textIfAny(AttributeField::Reference, std::get<OpaqueAttribute>(value).reference);
    }
    return message.integer(AttributeField::Kind, kind).encoded(attribute.extra);
  }

  Message encodeNode(const GraphNode& node) {
    Message message;
    for (const Value* input : node.inputs())
      message.text(NodeField::Input, input ? input->name() : "");
    for (const Value* output : node.outputs()) message.text(NodeField::Output, output->name());
    message.text(NodeField::Name, node.name()).text(NodeField::Type, node.type());
    for (const Attribute& attribute : node.attrs()) {
      if (!attribute.implied) message.message(NodeField::Attribute, encodeAttribute(attribute));
    }
    for (auto at = node.subgraphs.begin(); at != node.subgraphs.end();) {
      const Subgraph& first = *at;
      Message attribute;
      attribute.text(AttributeField::Name, first.attribute);
      for (; at != node.subgraphs.end() && at->attribute == first.attribute; ++at)
        attribute.message(first.listed ? AttributeField::Graphs : AttributeField::Graph,
                          encodeGraph(*at->graph));
      attribute.integer(AttributeField::Kind,
                        first.listed ? AttributeKind::Graphs : AttributeKind::Graph);
      message.message(NodeField::Attribute, attribute);
    }
    message.textIfAny(NodeField::Domain, node.domain())
        .textIfAny(NodeField::Overload, node.overload);
    return message.notes(NodeField::Doc, NodeField::Metadata, node.notes.get());
  }

  Message encodeAsConstantNode(const Value& weight) {
    return Message()
        .text(NodeField::Output, weight.name())
        .text(NodeField::Name, weight.name())
        .text(NodeField::Type, "Constant")
        .message(NodeField::Attribute, encodeAttribute({"value", weight.constant()}));
  }

  Message encodeGraph(const Graph& graph) {
    Message message;
    std::vector<const GraphValue*> initializers;
    for (const GraphValue* weight : weightsInOrder(graph)) {
      // Some runtimes want a subgraph's outputs from nodes. A Constant holds integers from opset 9.
      if (!graph.isRoot && weight->isGraphOutput() &&
          (model_.opset() >= 9 || isFloat(weight->type().dtype))) {
        message.message(GraphField::Node, encodeAsConstantNode(*weight));
      } else {
        initializers.push_back(weight);
      }
    }
    for (const GraphNode& node : graph.nodes()) message.message(GraphField::Node, encodeNode(node));
    message.text(GraphField::Name, graph.name.empty() ? "graph" : graph.name);
    for (const GraphValue* input : graph.inputs()) {
      if (!input->fallback) continue;
      message.message(GraphField::Initializer,
                      encodeTensor(input->fallback, input->name(), input->notes.get()));
    }
    for (const GraphValue* weight : initializers) {
      message.message(GraphField::Initializer,
                      encodeTensor(weight->constant(), weight->name(), weight->notes.get()));
    }
    for (const GraphValue* input : graph.inputs())
      message.message(GraphField::Input,
                      encodeValueInfo(*input, input->declared.get(), graph.isRoot));
    for (size_t i = 0; irVersion_ < 4 && i < initializers.size(); ++i)
      message.message(GraphField::Input, encodeValueInfo(*initializers[i], nullptr, true));
    for (size_t i = 0; i < graph.outputs().size(); ++i) {
      message.message(
          GraphField::Output,
          encodeValueInfo(*graph.outputs()[i], graph.outputDeclarations[i].get(), graph.isRoot));
    }
    addValueInfos(message, GraphField::ValueInfo, graph);
    return message.notes(GraphField::Doc, GraphField::Metadata, &graph.notes);
  }

  Message encodeFunction(const Function& function) {
    const Graph& body = function.body;
    Message message;
    message.text(FunctionField::Name, function.name);
    for (const Value* input : body.inputs()) message.text(FunctionField::Input, input->name());
    for (const Value* output : body.outputs()) message.text(FunctionField::Output, output->name());
    for (const std::string& name : function.parameters)
      message.text(FunctionField::Parameter, name);
    for (const Attribute& attribute : function.defaults)
      message.message(FunctionField::Default, encodeAttribute(attribute));
    for (const Value& weight : body.weights())
      message.message(FunctionField::Node, encodeAsConstantNode(weight));
    for (const GraphNode& node : body.nodes())
      message.message(FunctionField::Node, encodeNode(node));
    addOpsets(message, FunctionField::Opset, function.opsets);
    message.textIfAny(FunctionField::Domain, function.domain)
        .textIfAny(FunctionField::Overload, function.overload);
    for (const GraphValue* input : body.inputs()) {
      if (input->declared)
        message.message(FunctionField::ValueInfo,
                        encodeValueInfo(*input, input->declared.get(), false));
    }
    addValueInfos(message, FunctionField::ValueInfo, body);
    return message.notes(FunctionField::Doc, FunctionField::Metadata, &body.notes);
  }

  const Model& model_;
  int64_t irVersion_;
  std::string dataFile_;
  std::vector<std::pair<size_t, Tensor>> external_;
  size_t externalSize_ = 0;
};

bool needsExternalData(const Model& model) {
  constexpr size_t kRoomForTheGraph = size_t{64} << 20U;
  return storedBytes(model.graph) > INT_MAX - kRoomForTheGraph;
}

}  // namespace
}  // namespace ceras::onnx

namespace ceras {

EncodedModel encodeOnnx(const Model& model, const SaveOptions& options) {
  const auto lowered = std::make_shared<const Model>(lowerToOnnx(model, options));
  EncodedModel encoded;
  encoded.writeModel = [lowered](OutputFile& file, const WeightsReference& weights) {
    const onnx::Message message = onnx::Encoder(*lowered, weights.name).encodeModel();
    if (message.size() > INT_MAX)
      fail("cannot write '{}': an ONNX file holds at most 2 GiB; use --weights external",
           file.path());
    message.writeTo(file);
  };
  const bool external = options.weights == WeightStorage::Automatic
                            ? onnx::needsExternalData(*lowered)
                            : options.weights == WeightStorage::External;
  if (!external) return encoded;

  onnx::Encoder layout(*lowered, "any name");
  layout.encodeModel();
  if (!layout.hasExternalData()) return encoded;
  encoded.writeWeights = [lowered, layout](const ByteSink& write) {
    layout.writeExternalData(write);
    return std::string();
  };
  return encoded;
}

}  // namespace ceras
