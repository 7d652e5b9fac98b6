#include <algorithm>

#include "formats/ceras/ceras_json.hpp"
#include "formats/ceras/values.hpp"
#include "formats/ceras/weights_file.hpp"
#include "ir/contents.hpp"
#include "ir/dtype.hpp"
#include "ops/bind.hpp"
#include "ops/integer.hpp"
#include "ops/vision.hpp"
#include "rewrite/activations.hpp"

namespace ceras::json {
namespace {

/// A model with more bytes of tensors than this keeps them in a weights file.
constexpr size_t kLargestInlineModel = size_t{64} << 10U;

/// Shapes, axes and single numbers are part of the structure, so they stay where people read it.
bool belongsInText(const Tensor& tensor) {
  return !fitsSafetensors(tensor.dtype()) || tensor.size() <= (isFloat(tensor.dtype()) ? 1 : 8);
}

JsonTree spellNames(std::span<const Value* const> values) {
  return jsonList(values, [](const Value* value) { return value ? value->name() : ""; });
}

void addOpsetKeys(JsonTree& object, const Opsets& opsets) {
  const int64_t standard = versionOf(opsets, "");
  object["opset"] = standard > 0 ? JsonTree(standard) : JsonTree();
  for (const auto& [domain, version] : opsets) {
    if (!domain.empty()) addKey(object["opsets"], domain, version);
  }
}

/// An output goes by its name alone if that loses nothing.
JsonTree spellOutput(const Graph& graph, size_t index) {
  const Value& value = *graph.outputs()[index];
  const Declaration* declared = graph.outputDeclarations[index].get();
  if (!declared) return value.name();
  const JsonTree full = spellDeclaration(value.name(), *declared);
  const bool inferable = graph.isRoot && value.producer() && value.producer()->op() &&
                         full == spellDeclaration(value.name(), {value.type()});
  return inferable ? JsonTree(value.name()) : full;
}

/// A graph has a line for each of its keys, and for each of its layers and tensors.
bool isTall(const JsonTree& parent, std::string_view key, const JsonTree& value) {
  const auto isGraph = [](const JsonTree& object) {
    constexpr size_t kMostKeys =
        16;  // So that a table of tensors is not searched for each of them.
    return object.size() <= kMostKeys && object.contains("layers") && object.contains("inputs");
  };
  if (key == "inputs" || key == "outputs") return value.size() > 1 && isGraph(parent);
  return isGraph(value) ||
         ((key == "tensors" || (value.is_array() && key != "parameters" && key != "metadata")) &&
          isGraph(parent));
}

class Writer {
 public:
  Writer(const Model& model, bool external) : model_(model), external_(external) {}

  /// Adds everything after the keys that name the weights file.
  JsonTree spellModel(JsonTree head) {
    JsonTree object = spellGraph(model_.graph, std::move(head));
    for (const CustomOperator* custom : used_)
      object["operators"].push_back(Json::parse(custom->json).tree());
    for (const auto& function : model_.functions)
      object["functions"].push_back(spellFunction(*function));
    return object;
  }

  NamedTensors takeStored() { return std::move(stored_); }

 private:
  /// Adds to the keys that `object` has.
  JsonTree spellGraph(const Graph& graph, JsonTree object = {}) {
    const auto declared = [](const GraphValue* value) {
      return value->declared ? spellDeclaration(value->name(), *value->declared)
                             : JsonTree(value->name());
    };
    addIfAny(object, {{"name", graph.name}});
    addNotes(object, &graph.notes);
    object["inputs"] = jsonList(graph.inputs(), declared);
    object["outputs"] = JsonTree::array();
    for (size_t i = 0; i < graph.outputs().size(); ++i)
      object["outputs"].push_back(spellOutput(graph, i));

    // Before the layers, so that weights get their own names as keys in the weights file.
    JsonTree tensors;
    for (const GraphValue* input : graph.inputs()) {
      if (input->fallback) addKey(tensors, input->name(), spellWeight(*input, input->fallback));
    }
    for (const GraphValue* weight : weightsInOrder(graph))
      addKey(tensors, weight->name(), spellWeight(*weight, weight->constant()));
    addKey(object, "layers",
           jsonList(graph.nodes(), [&](const GraphNode& node) { return spellLayer(node); }));
    if (!tensors.empty()) addKey(object, "tensors", std::move(tensors));
    addIfAny(object, {{"values", jsonList(declaredValues(graph), declared)}});
    return object;
  }

  JsonTree spellFunction(const Function& function) {
    JsonTree object{{"name", function.name}, {"domain", function.domain}};
    addIfAny(object, {{"overload", function.overload}});
    addOpsetKeys(object, function.opsets);
    addIfAny(object, {{"parameters", function.parameters}});
    for (const Attribute& attribute : function.defaults)
      addKey(object["defaults"], attribute.name, spellAttribute(attribute, true, function.name));
    return spellGraph(function.body, std::move(object));
  }

  JsonTree spellWeight(const GraphValue& value, const Tensor& tensor) {
    JsonTree object = spellTensor(tensor, value.name(), true);
    addNotes(object, value.notes.get());
    return object;
  }

  JsonTree spellTensor(const Tensor& tensor, const std::string& name, bool nameIsShown) {
    JsonTree object;
    addTensorType(object, tensor);
    if (!external_ || belongsInText(tensor)) {
      addTensorData(object, tensor);
      return object;
    }
    std::string key = printable(name);
    while (key == kSafetensorsMetadata || !stored_.emplace(key, tensor).second)
      key = fmt::format("{}.{}", printable(name), ++collisions_);
    if (key != name || !nameIsShown) object["key"] = key;
    return object;
  }

  JsonTree spellAttribute(const Attribute& attribute, bool typed, const std::string& owner) {
    const AttrValue& value = attribute.value;
    JsonTree object;
    bool isPlain = !typed && attribute.extra.empty();
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      object["int"] = *integer;
    } else if (const auto* real = std::get_if<float>(&value)) {
      object["float"] = shortest(*real);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      object["string"] = *text;
      isPlain = isPlain && isUtf8(*text);
    } else if (const auto* integers = std::get_if<Ints>(&value)) {
      object["ints"] = *integers;
    } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
      object["floats"] = jsonList(*reals, shortest);
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      object["strings"] = *texts;
    } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
      object["tensor"] = spellTensor(*tensor, owner + "." + attribute.name, false);
      addIfAny(object, {{"name", attribute.tensorName}});
      isPlain = false;
    } else {
      object["kind"] = std::get<OpaqueAttribute>(value).kind;
      addIfAny(object, {{"ref", std::get<OpaqueAttribute>(value).reference}});
      isPlain = false;
    }
    addIfAny(object, {{"extra", toBase64(attribute.extra)}});
    return std::move(isPlain ? object.front() : object);
  }

  void noteUse(const CustomOperator& custom) {
    if (std::find(used_.begin(), used_.end(), &custom) != used_.end()) return;
    for (const auto& needed : custom.needs) noteUse(*needed);
    used_.push_back(&custom);
  }

  JsonTree spellBody(const Graph& original) {
    Graph body = original.clone();
    spellOperands(body, model_.opset());
    makeNamesUnique(body);
    return spellGraph(body);
  }

  JsonTree spellLayer(const GraphNode& node) {
    const bool fusedLayer = node.body && node.domain() == kCustomDomain && !model_.callee(node);
    // A custom operator hides a standard one of its name, which then needs its domain.
    const CustomOperator* custom = node.op() ? findCustom(model_.operators, node.type()) : nullptr;
    const bool known =
        fusedLayer || (custom ? node.op() == &custom->op
                              : (node.op() && node.domain().empty()) || ops::isIntegerLayer(node) ||
                                    ops::isVisionLayer(node));
    if (custom && known) noteUse(*custom);
    const std::string type = known ? layerType(node) : node.type();
    JsonTree layer{{"name", node.name()}, {"type", type}};
    if (!known) layer["domain"] = node.domain().empty() ? kStandardDomain : node.domain();
    addIfAny(layer, {{"overload", node.overload}});
    addKey(layer, "inputs", spellNames(node.inputs()));
    if (node.outputs().size() != 1 || node.output()->name() != node.name())
      addKey(layer, "outputs", spellNames(node.outputs()));

    Attrs own = type == "Dense" && node.is("Gemm") ? Attrs() : node.attrs();
    const bool fused = ops::hasFusedActivation(node);
    if (fused) ops::setFusedActivation(own, {});
    JsonTree attrs;
    for (const Attribute& attribute : own) {
      if (!attribute.implied)
        addKey(attrs, attribute.name, spellAttribute(attribute, !known, node.name()));
    }
    if (fused) attrs["activation"] = spellActivation(ops::fusedActivation(node));
    for (const auto& [attribute, listed, graph] : node.subgraphs)
      listed ? attrs[attribute]["graphs"].push_back(spellGraph(*graph))
             : addKey(attrs[attribute], "graph", spellGraph(*graph));
    if (!attrs.empty()) addKey(layer, "attrs", std::move(attrs));
    if (fusedLayer) addKey(layer, "body", spellBody(*node.body));
    addNotes(layer, node.notes.get());
    return layer;
  }

  const Model& model_;
  std::vector<const CustomOperator*> used_;  // Each after those that it needs.
  bool external_;
  NamedTensors stored_;
  size_t collisions_ = 0;
};

JsonTree spellHeader(const Model& model) {
  JsonTree header;
  if (model.irVersion > 0) header["ir_version"] = model.irVersion;
  const Provenance& provenance = model.provenance;
  addIfAny(header, {{"producer", provenance.producer},
                    {"producer_version", provenance.producerVersion},
                    {"domain", provenance.domain}});
  if (provenance.modelVersion != 0) header["model_version"] = provenance.modelVersion;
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
  JsonTree head{{"format", "ceras"}, {"version", ops::hasIntegerLayers(model.graph) ? 2 : 1}};
  json::addOpsetKeys(head, model.opsets);
  addIfAny(head, {{"header", json::spellHeader(model)}});
  if (external) head.update({{"weights", ""}, {"weights_hash", ""}});

  EncodedModel encoded;
  encoded.writeModel = [root = writer.spellModel(std::move(head)), external](
                           OutputFile& file, const WeightsReference& weights) mutable {
    if (external) root.update({{"weights", weights.name}, {"weights_hash", weights.hash}});
    file.write(jsonFile(root, json::isTall));
  };
  if (external) {
    encoded.writeWeights = [tensors = writer.takeStored()](const ByteSink& write) {
      return writeWeightsFile(tensors, write);
    };
  }
  return encoded;
}

}  // namespace ceras
