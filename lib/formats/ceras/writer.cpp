#include <algorithm>

#include "formats/ceras/ceras_json.hpp"
#include "formats/ceras/values.hpp"
#include "formats/ceras/weights_file.hpp"
#include "ir/contents.hpp"
#include "ir/dtype.hpp"
#include "ops/bind.hpp"
#include "ops/integer.hpp"
#include "rewrite/activations.hpp"

namespace ceras::json {
namespace {

/// A model with more bytes of tensors than this keeps them in a weights file.
constexpr size_t kLargestInlineModel = size_t{64} << 10U;

/// Shapes, axes and single numbers are part of the structure, so they stay where people read it.
bool belongsInText(const Tensor& tensor) {
  return !fitsSafetensors(tensor.dtype()) || tensor.size() <= (isFloat(tensor.dtype()) ? 1 : 8);
}

std::string spellNames(std::span<const Value* const> values) {
  return jsonList(values, [](const Value* value) { return jsonText(value ? value->name() : ""); });
}

void addOpsetKeys(JsonObject& object, const Opsets& opsets) {
  const int64_t standard = versionOf(opsets, "");
  object.add("opset", standard > 0 ? std::to_string(standard) : "null");
  JsonObject others;
  for (const auto& [domain, version] : opsets) {
    if (!domain.empty()) others.add(domain, std::to_string(version));
  }
  if (!others.empty()) object.add("opsets", others.str());
}

/// An output goes by its name alone if that loses nothing.
std::string spellOutput(const Graph& graph, size_t index) {
  const Value& value = *graph.outputs()[index];
  const Declaration* declared = graph.outputDeclarations[index].get();
  if (!declared) return jsonText(value.name());
  const std::string full = spellDeclaration(value.name(), *declared);
  const bool inferable = graph.isRoot && value.producer() && value.producer()->op() &&
                         full == spellDeclaration(value.name(), {value.type()});
  return inferable ? jsonText(value.name()) : full;
}

class Writer {
 public:
  Writer(const Model& model, bool external) : model_(model), external_(external) {}

  /// Everything after the keys that name the weights file.
  void addBody(JsonObject& object) {
    addGraph(object, model_.graph);
    if (!used_.empty())
      object.add("operators",
                 jsonList(
                     used_, [](const CustomOperator* custom) { return custom->json; }, true));
    if (model_.functions.empty()) return;
    object.add("functions",
               jsonList(
                   model_.functions, [&](const auto& f) { return spellFunction(*f); }, true));
  }

  NamedTensors takeStored() { return std::move(stored_); }

 private:
  void addGraph(JsonObject& object, const Graph& graph) {
    const auto declared = [](const GraphValue* value) {
      return value->declared ? spellDeclaration(value->name(), *value->declared)
                             : jsonText(value->name());
    };
    object.addTextIfAny("name", graph.name);
    addNotes(object, &graph.notes);
    object.add("inputs", jsonList(graph.inputs(), declared, graph.inputs().size() > 1));
    std::vector<std::string> outputs;
    for (size_t i = 0; i < graph.outputs().size(); ++i) outputs.push_back(spellOutput(graph, i));
    object.add("outputs", jsonList(outputs, outputs.size() > 1));

    // Before the layers, so that weights get their own names as keys in the weights file.
    JsonObject tensors;
    for (const GraphValue* input : graph.inputs()) {
      if (input->fallback) tensors.add(input->name(), spellWeight(*input, input->fallback));
    }
    for (const GraphValue* weight : weightsInOrder(graph))
      tensors.add(weight->name(), spellWeight(*weight, weight->constant()));
    object.add("layers",
               jsonList(
                   graph.nodes(), [&](const GraphNode& node) { return spellLayer(node); }, true));
    if (!tensors.empty()) object.add("tensors", tensors.str(true));
    if (const auto values = declaredValues(graph); !values.empty())
      object.add("values", jsonList(values, declared, true));
  }

  std::string spellFunction(const Function& function) {
    JsonObject object;
    object.addText("name", function.name).addText("domain", function.domain);
    object.addTextIfAny("overload", function.overload);
    addOpsetKeys(object, function.opsets);
    if (!function.parameters.empty())
      object.add("parameters", jsonList(function.parameters, jsonText));
    JsonObject defaults;
    for (const Attribute& attribute : function.defaults)
      defaults.add(attribute.name, spellAttribute(attribute, true, function.name));
    if (!defaults.empty()) object.add("defaults", defaults.str());
    addGraph(object, function.body);
    return object.str(true);
  }

  std::string spellWeight(const GraphValue& value, const Tensor& tensor) {
    JsonObject object = spellTensor(tensor, value.name(), true);
    addNotes(object, value.notes.get());
    return object.str();
  }

  JsonObject spellTensor(const Tensor& tensor, const std::string& name, bool nameIsShown) {
    JsonObject object;
    addTensorType(object, tensor);
    if (!external_ || belongsInText(tensor)) {
      addTensorData(object, tensor);
      return object;
    }
    std::string key = printable(name);
    while (key == kSafetensorsMetadata || !stored_.emplace(key, tensor).second)
      key = fmt::format("{}.{}", printable(name), ++collisions_);
    if (key != name || !nameIsShown) object.addText("key", key);
    return object;
  }

  std::string spellAttribute(const Attribute& attribute, bool typed, const std::string& owner) {
    const AttrValue& value = attribute.value;
    JsonObject object;
    std::string plain;
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      object.add("int", plain = std::to_string(*integer));
    } else if (const auto* real = std::get_if<float>(&value)) {
      object.add("float", plain = jsonNumber(*real));
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      object.addText("string", *text);
      if (isUtf8(*text)) plain = jsonText(*text);
    } else if (const auto* integers = std::get_if<Ints>(&value)) {
      object.add("ints", plain = listText(*integers));
    } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
      object.add("floats", plain = jsonList(*reals, [](float v) { return jsonNumber(v); }));
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      object.add("strings", plain = jsonList(*texts, jsonText));
    } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
      object.add("tensor", spellTensor(*tensor, owner + "." + attribute.name, false).str());
      object.addTextIfAny("name", attribute.tensorName);
    } else {
      const auto& opaque = std::get<OpaqueAttribute>(value);
      object.add("kind", std::to_string(opaque.kind)).addTextIfAny("ref", opaque.reference);
    }
    if (!typed && !plain.empty() && attribute.extra.empty()) return plain;
    return object.addTextIfAny("extra", toBase64(attribute.extra)).str();
  }

  std::string spellSubgraph(const Subgraph& subgraph) {
    JsonObject object;
    addGraph(object, *subgraph.graph);
    return object.str(true);
  }

  void addSubgraphs(JsonObject& attrs, const GraphNode& node) {
    for (auto at = node.subgraphs.begin(); at != node.subgraphs.end();) {
      const Subgraph& first = *at;
      std::vector<std::string> graphs;
      for (; at != node.subgraphs.end() && at->attribute == first.attribute; ++at)
        graphs.push_back(spellSubgraph(*at));
      attrs.add(first.attribute, first.listed ? JsonObject().add("graphs", jsonList(graphs)).str()
                                              : JsonObject().add("graph", graphs[0]).str());
    }
  }

  void noteUse(const CustomOperator& custom) {
    if (std::find(used_.begin(), used_.end(), &custom) != used_.end()) return;
    for (const auto& needed : custom.needs) noteUse(*needed);
    used_.push_back(&custom);
  }

  std::string spellBody(const Graph& original) {
    Graph body = original.clone();
    spellOperands(body, model_.opset());
    makeNamesUnique(body);
    JsonObject object;
    addGraph(object, body);
    return object.str(true);
  }

  std::string spellLayer(const GraphNode& node) {
    const bool fusedLayer = node.body && node.domain() == kCustomDomain && !model_.callee(node);
    // A custom operator hides a standard one of its name, which then needs its domain.
    const CustomOperator* custom = node.op() ? findCustom(model_.operators, node.type()) : nullptr;
    const bool known =
        fusedLayer || (custom ? node.op() == &custom->op
                              : (node.op() && node.domain().empty()) || ops::isIntegerLayer(node));
    if (custom && known) noteUse(*custom);
    const std::string type = known ? layerType(node) : node.type();
    JsonObject layer;
    layer.addText("name", node.name()).addText("type", type);
    if (!known) layer.addText("domain", node.domain().empty() ? kStandardDomain : node.domain());
    layer.addTextIfAny("overload", node.overload).add("inputs", spellNames(node.inputs()));
    if (node.outputs().size() != 1 || node.output()->name() != node.name())
      layer.add("outputs", spellNames(node.outputs()));

    Attrs own = type == "Dense" && node.is("Gemm") ? Attrs() : node.attrs();
    const bool fused = ops::hasFusedActivation(node);
    if (fused) ops::setFusedActivation(own, {});
    JsonObject attrs;
    for (const Attribute& attribute : own) {
      if (!attribute.implied)
        attrs.add(attribute.name, spellAttribute(attribute, !known, node.name()));
    }
    if (fused) attrs.add("activation", spellActivation(ops::fusedActivation(node)));
    addSubgraphs(attrs, node);
    if (!attrs.empty()) layer.add("attrs", attrs.str());
    if (fusedLayer) layer.add("body", spellBody(*node.body));
    addNotes(layer, node.notes.get());
    return layer.str();
  }

  const Model& model_;
  std::vector<const CustomOperator*> used_;  // Each after those that it needs.
  bool external_;
  NamedTensors stored_;
  size_t collisions_ = 0;
};

JsonObject spellHeader(const Model& model) {
  JsonObject header;
  if (model.irVersion > 0) header.add("ir_version", std::to_string(model.irVersion));
  const Provenance& provenance = model.provenance;
  header.addTextIfAny("producer", provenance.producer)
      .addTextIfAny("producer_version", provenance.producerVersion)
      .addTextIfAny("domain", provenance.domain);
  if (provenance.modelVersion != 0)
    header.add("model_version", std::to_string(provenance.modelVersion));
  addNotes(header, &model.notes);
  return header;
}

}  // namespace
}  // namespace ceras::json

namespace ceras {

EncodedModel encodeCerasJson(const Model& model, const SaveOptions& options) {
  Model spelled = joined(model);
  forEachGraph(spelled.graph, [&](Graph& graph) { spellOperands(graph, model.opset()); });
  makeNamesUnique(spelled.graph);
  const bool external = options.weights == WeightStorage::Automatic
                            ? storedBytes(spelled.graph) > json::kLargestInlineModel
                            : options.weights == WeightStorage::External;
  json::Writer writer(spelled, external);
  JsonObject body;
  writer.addBody(body);
  JsonObject head;
  head.addText("format", "ceras").add("version", ops::hasIntegerLayers(model.graph) ? "2" : "1");
  json::addOpsetKeys(head, model.opsets);
  if (const JsonObject header = json::spellHeader(model); !header.empty())
    head.add("header", header.str());

  EncodedModel encoded;
  encoded.writeModel = [head, body = std::move(body)](OutputFile& file,
                                                      const WeightsReference& weights) {
    JsonObject root = head;
    root.addTextIfAny("weights", weights.name).addTextIfAny("weights_hash", weights.hash);
    file.write(root.append(body).str(true) + '\n');
  };
  if (external) {
    encoded.writeWeights = [tensors = writer.takeStored()](const ByteSink& write) {
      return writeWeightsFile(tensors, write);
    };
  }
  return encoded;
}

}  // namespace ceras
