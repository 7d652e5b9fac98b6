#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "formats/onnx/declarations.hpp"
#include "formats/onnx/fields.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/sparse.hpp"
#include "formats/onnx/tensor_reader.hpp"
#include "formats/onnx/wire.hpp"
#include "ops/bind.hpp"
#include "support/text.hpp"

namespace ceras::onnx {
namespace {

std::string domainOf(const Field& field) { return field.bytes() == "ai.onnx" ? "" : field.text(); }

void readOpset(std::string_view message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  for (const Field& field : fieldsOf(message)) {
    if (field.number == PairField::First) domain = domainOf(field);
    if (field.number == PairField::Second) version = field.integer();
  }
  if (version < 1) fail("the opset of domain '{}' is {}", domain, version);
  for (auto& entry : opsets) {
    if (entry.first != domain) continue;
    entry.second = version;  // As in ONNX's own tools, the last entry counts.
    return;
  }
  opsets.emplace_back(domain, version);
}

/// The parts of an AttributeProto, before its kind is known.
struct StoredAttribute {
  Attribute attribute;
  OpaqueAttribute opaque;
  std::vector<float> floats;
  Ints ints;
  std::vector<std::string> strings;
  std::vector<std::string_view> messages;

  /// Files from before IR version 2 do not state the kind.
  void suggestKind(int32_t kind) {
    if (opaque.kind == 0) opaque.kind = kind;
  }

  void add(const Field& field) {
    switch (field.number) {
      case AttributeField::Name: attribute.name = field.text(); return;
      case AttributeField::Kind: opaque.kind = static_cast<int32_t>(field.integer()); return;
      case AttributeField::Reference: opaque.reference = field.text(); return;
      case AttributeField::Float:
      case AttributeField::Floats: {
        const std::string_view bytes = field.fixedWidth(sizeof(float));
        for (size_t at = 0; at < bytes.size(); at += sizeof(float))
          std::memcpy(&floats.emplace_back(), &bytes[at], sizeof(float));
        break;
      }
      case AttributeField::Int:
      case AttributeField::Ints: field.appendIntegers(ints); break;
      case AttributeField::String:
      case AttributeField::Strings: strings.push_back(field.text()); break;
      case AttributeField::Tensor:
      case AttributeField::Graph:
      case AttributeField::Graphs: messages.push_back(field.bytes()); break;
      default: attribute.extra += field.encoded; return;
    }
    suggestKind(static_cast<int32_t>(field.number) -
                1);  // Each field is numbered one above its kind.
  }
};

class Reader {
 public:
  Reader(const std::shared_ptr<const InputFile>& file, const std::string& path,
         const OpRegistry& ops)
      : tensors_(file, path), ops_(ops) {}

  Model readModel(std::string_view message) {
    Model model;
    std::optional<std::string_view> graph;
    for (const Field& field : fieldsOf(message)) {
      switch (field.number) {
        case ModelField::IrVersion:
          model.irVersion = field.integer();
          tensors_.expectNewerTypes(model.irVersion > kNewestIrVersion);
          break;
        case ModelField::Producer: model.provenance.producer = field.text(); break;
        case ModelField::ProducerVersion: model.provenance.producerVersion = field.text(); break;
        case ModelField::Domain: model.provenance.domain = field.text(); break;
        case ModelField::ModelVersion: model.provenance.modelVersion = field.integer(); break;
        case ModelField::Opset: readOpset(field.bytes(), model.opsets); break;
        case ModelField::Function: model.functions.push_back(readFunction(field.bytes())); break;
        case ModelField::Training: fail("it holds training graphs; export it for inference");
        case ModelField::Graph:
          if (graph) fail("it holds two graphs; are two files joined?");
          graph = field.bytes();
          break;
        default: keepField(field, ModelField::Doc, ModelField::Metadata, model.notes);
      }
    }
    if (!graph || model.irVersion < 1) fail("it has no graph or no IR version; is it truncated?");
    if (model.opsets.empty() && model.irVersion >= 3) fail("it names no opset; is it truncated?");
    irVersion_ = model.irVersion;
    model.graph = readGraph(*graph, 0);
    model.files = tensors_.files();
    return model;
  }

 private:
  Graph readGraph(std::string_view message, int depth) {
    if (depth > kMaxNesting) fail("subgraphs nest more than {} deep", kMaxNesting);
    UnlinkedGraph unlinked;
    for (const Field& field : fieldsOf(message)) {
      switch (field.number) {
        case GraphField::Name: unlinked.name = field.text(); break;
        case GraphField::Node: addNode(field.bytes(), depth, unlinked); break;
        case GraphField::Initializer:
          unlinked.tensors.push_back(tensors_.read(field.bytes()));
          break;
        case GraphField::SparseInitializer:
          addSparseTensor(field.bytes(), tensors_, unlinked);
          break;
        case GraphField::Input: unlinked.inputs.push_back(readValueInfo(field.bytes())); break;
        case GraphField::Output: unlinked.outputs.push_back(readValueInfo(field.bytes())); break;
        case GraphField::ValueInfo:
          unlinked.declarations.push_back(readValueInfo(field.bytes()));
          break;
        default: keepField(field, GraphField::Doc, GraphField::Metadata, unlinked.notes);
      }
    }
    densifyFallbacks(unlinked, ops_);
    if (irVersion_ < 4) {  // It lists every constant among the inputs.
      std::unordered_set<std::string> constants;
      for (const UnlinkedTensor& tensor : unlinked.tensors) constants.insert(tensor.name);
      std::erase_if(unlinked.inputs,
                    [&](const UnlinkedValue& in) { return constants.contains(in.name); });
    }
    return linkGraph(std::move(unlinked), depth > 0);
  }

  void addNode(std::string_view message, int depth, UnlinkedGraph& graph) {
    UnlinkedNode node = readNode(message, depth);
    const auto sparse = sparseValueOf(node, message);
    if (!sparse) return graph.nodes.push_back(std::move(node));
    addSparseTensor(*sparse, tensors_, graph, node.outputs[0]);
    graph.nodes.back().name = std::move(node.name);
    graph.nodes.back().notes = std::move(node.notes);
  }

  UnlinkedNode readNode(std::string_view message, int depth) {
    UnlinkedNode node;
    std::vector<std::string_view> attributes;
    for (const Field& field : fieldsOf(message)) {
      switch (field.number) {
        case NodeField::Input: node.inputs.push_back(field.text()); break;
        case NodeField::Output: node.outputs.push_back(field.text()); break;
        case NodeField::Name: node.name = field.text(); break;
        case NodeField::Type: node.type = field.text(); break;
        case NodeField::Domain: node.domain = domainOf(field); break;
        case NodeField::Overload: node.overload = field.text(); break;
        case NodeField::Attribute: attributes.push_back(field.bytes()); break;
        default: keepField(field, NodeField::Doc, NodeField::Metadata, node.notes);
      }
    }
    withContext([&] { return node.describe(); },
                [&] {
                  for (const std::string_view attribute : attributes)
                    readAttribute(attribute, depth, node);
                });
    return node;
  }

  void readAttribute(std::string_view message, int depth, UnlinkedNode& node) {
    StoredAttribute stored;
    for (const Field& field : fieldsOf(message)) stored.add(field);
    Attribute& attribute = stored.attribute;
    if (node.attrs.has(attribute.name)) fail("attribute '{}' is given twice", attribute.name);
    const int32_t kind = stored.opaque.reference.empty() ? stored.opaque.kind : 0;
    const auto last = [](const auto& list) {
      return list.empty() ? std::decay_t<decltype(list[0])>() : list.back();
    };
    switch (kind) {
      case AttributeKind::Float: attribute.value = last(stored.floats); break;
      case AttributeKind::Int: attribute.value = last(stored.ints); break;
      case AttributeKind::String: attribute.value = last(stored.strings); break;
      case AttributeKind::Floats: attribute.value = std::move(stored.floats); break;
      case AttributeKind::Ints: attribute.value = std::move(stored.ints); break;
      case AttributeKind::Strings: attribute.value = std::move(stored.strings); break;
      case AttributeKind::Tensor: {
        UnlinkedTensor unlinked = tensors_.read(last(stored.messages));
        attribute.value = std::move(unlinked.tensor);
        attribute.tensorName = std::move(unlinked.name);
        break;
      }
      case AttributeKind::Graph:
      case AttributeKind::Graphs:
        for (const std::string_view graph : stored.messages) {
          node.subgraphs.push_back({attribute.name, kind == AttributeKind::Graphs,
                                    std::make_unique<Graph>(readGraph(graph, depth + 1))});
        }
        if (!stored.messages.empty()) return;
        [[fallthrough]];
      default: attribute.value = stored.opaque;
    }
    node.attrs.set(std::move(attribute));
  }

  std::shared_ptr<const Function> readFunction(std::string_view message) {
    auto function = std::make_shared<Function>();
    UnlinkedGraph body;
    UnlinkedNode defaults;
    for (const Field& field : fieldsOf(message)) {
      switch (field.number) {
        case FunctionField::Name: function->name = field.text(); break;
        case FunctionField::Domain: function->domain = domainOf(field); break;
        case FunctionField::Overload: function->overload = field.text(); break;
        case FunctionField::Parameter: function->parameters.push_back(field.text()); break;
        case FunctionField::Default: readAttribute(field.bytes(), 0, defaults); break;
        case FunctionField::Opset: readOpset(field.bytes(), function->opsets); break;
        case FunctionField::Input: body.inputs.push_back({field.text()}); break;
        case FunctionField::Output: body.outputs.push_back({field.text()}); break;
        case FunctionField::Node: body.nodes.push_back(readNode(field.bytes(), 0)); break;
        case FunctionField::ValueInfo:
          body.declarations.push_back(readValueInfo(field.bytes()));
          break;
        default: keepField(field, FunctionField::Doc, FunctionField::Metadata, body.notes);
      }
    }
    withContext([&] { return fmt::format("function '{}'", function->name); },
                [&] {
                  if (!defaults.subgraphs.empty())
                    fail("a graph as a default attribute is not supported");
                  function->defaults = std::move(defaults.attrs);
                  function->body = linkGraph(std::move(body), false);
                });
    return function;
  }

  TensorReader tensors_;
  const OpRegistry& ops_;
  int64_t irVersion_ = kNewestIrVersion;
};

/// ONNX has no magic number, but a model begins with one of its own fields.
bool startsLikeModel(std::string_view bytes) {
  return !bytes.empty() &&
         std::string_view("\x08\x12\x1A\x22\x28\x32\x3A\x42\x72\xCA").find(bytes.at(0)) !=
             std::string_view::npos;
}

}  // namespace
}  // namespace ceras::onnx

namespace ceras {

bool isOnnx(std::string_view bytes) {
  using onnx::Field;
  try {
    const std::vector<Field> fields = onnx::fieldsOf(onnx::startsLikeModel(bytes) ? bytes : "");
    const auto has = [&](uint32_t number, Field::Wire wire) {
      return std::any_of(fields.begin(), fields.end(),
                         [&](const Field& f) { return f.number == number && f.wire == wire; });
    };
    return has(onnx::ModelField::IrVersion, Field::Wire::Varint) &&
           has(onnx::ModelField::Graph, Field::Wire::Bytes);
  } catch (const Error&) {
    return false;
  }
}

Model readOnnx(const std::shared_ptr<const InputFile>& file, const std::string& path,
               const OpRegistry& ops, const CustomOperators& custom) {
  if (!onnx::startsLikeModel(file->text())) fail("this is neither ONNX nor Ceras JSON");
  Model model = onnx::Reader(file, path, ops).readModel(file->text());
  model.ops = &ops;
  model.operators = custom;
  prepareModel(model, Strictness::Refuse);
  return model;
}

}  // namespace ceras
