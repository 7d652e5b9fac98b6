#include <algorithm>
#include <unordered_set>

#include "formats/ceras/ceras_json.hpp"
#include "formats/ceras/values.hpp"
#include "formats/ceras/weights_file.hpp"
#include "ir/dtype.hpp"
#include "ir/unlinked.hpp"
#include "ops/bind.hpp"
#include "rules/operators.hpp"

namespace ceras::json {
namespace {

std::vector<std::string> withGraphKeys(std::vector<std::string> keys) {
  keys.insert(keys.end(), {"name", "inputs", "outputs", "layers", "tensors", "values"});
  return withNoteKeys(std::move(keys));
}

std::string readDomain(const Json& object) {
  const std::string domain = textAt(object, "domain");
  return domain == kStandardDomain ? "" : domain;
}

Opsets readOpsets(const Json& object, int64_t fallback) {
  Opsets opsets{{"", fallback}};
  ifPresent(object, "opset",
            [&](const Json& value) { opsets[0].second = value.isNull() ? 0 : value.integer(); });
  if (opsets[0].second < 0) fail("'opset' is negative");
  if (opsets[0].second == 0) opsets.clear();
  ifPresent(object, "opsets", [&](const Json& others) {
    for (const auto& [domain, version] : others.object()) {
      if (domain.empty() || domain == kStandardDomain)
        fail("the standard domain belongs in 'opset'");
      if (version.integer() < 1) fail("the version of '{}' is not positive", domain);
      opsets.emplace_back(domain, version.integer());
    }
  });
  return opsets;
}

std::vector<UnlinkedValue> readValues(const Json& graph, std::string_view key,
                                      std::string_view noun) {
  std::vector<UnlinkedValue> values;
  forEachItem(graph, key, noun, [&](const Json& item) {
    if (!item.isObject() || item.find("base64")) return values.push_back({item.text()});
    auto declared = std::make_shared<const Declaration>(readDeclaration(item, key == "inputs"));
    values.push_back({item.at("name").text(), std::move(declared)});
  });
  return values;
}

/// A plain value, as the type that `kind` has.
AttrValue readPlainValue(const Json& value, const AttrValue& kind) {
  if (std::holds_alternative<int64_t>(kind)) return value.integer();
  if (std::holds_alternative<float>(kind)) return readFloat(value);
  if (std::holds_alternative<std::string>(kind)) return value.text();
  if (std::holds_alternative<Ints>(kind)) return readInts(value);
  if (std::holds_alternative<std::vector<std::string>>(kind)) return readTexts(value);
  if (std::holds_alternative<Tensor>(kind)) fail(R"(expected {{"tensor": {{...}}}})");
  std::vector<float> floats;
  for (const Json& item : value.array()) floats.push_back(readFloat(item));
  return floats;
}

class Reader {
 public:
  Reader(const std::string& path, const OpRegistry& ops, const CustomOperators& custom) {
    model_.ops = &ops;
    model_.operators = custom;
    model_.files = {path};
  }

  Model read(const Json& root) {
    checkFormat(root);
    root.allowKeys(withGraphKeys({"$schema", "format", "version", "opset", "opsets", "header",
                                  "weights", "weights_hash", "functions", "operators"}));
    for (const char* key : {"inputs", "outputs", "layers"}) root.at(key);
    model_.opsets = readOpsets(root, kDefaultOpset);
    ifPresent(root, "header", [&](const Json& header) { readHeader(header); });
    if (root.find("weights")) {
      weights_ =
          openWeights(model_.files[0], textAt(root, "weights"), textAt(root, "weights_hash"));
      model_.files.push_back(weights_.path);
    }
    rules::readOperators(root, model_.files[0], *model_.ops, model_.operators);
    inFunction_ = true;
    forEachItem(root, "functions", "function", [&](const Json& item) { readFunction(item); });
    inFunction_ = false;
    UnlinkedGraph unlinked = readGraph(root, 0);
    addUnlistedWeights(unlinked);
    model_.graph = linkGraph(std::move(unlinked), false);
    prepareModel(model_);
    checkConv2D();
    return std::move(model_);
  }

 private:
  static void checkFormat(const Json& root) {
    const auto format = root.isObject() ? root.find("format") : std::nullopt;
    if (!format || !format->isString() || lowered(format->text()) != "ceras") {
      std::string hint;
      for (const auto& [key, value] : !format && root.isObject() ? root.object() : Json::Object()) {
        if (!suggestion(key, {"format"}).empty())
          hint = fmt::format("; did you mean 'format' for '{}'?", key);
      }
      fail(R"(this JSON is not a Ceras model, which has "format": "ceras"{})", hint);
    }
    ifPresent(root, "version", [](const Json& version) {
      if (version.integer() >= 1 && version.integer() <= kCerasJsonVersion) return;
      fail("the file has version {}, and this program reads versions 1 to {}{}", version.integer(),
           kCerasJsonVersion,
           version.integer() > kCerasJsonVersion ? "; use a newer ceras-opt" : "");
    });
  }

  void readHeader(const Json& header) {
    header.allowKeys(
        withNoteKeys({"ir_version", "producer", "producer_version", "domain", "model_version"}));
    model_.provenance = {textAt(header, "producer"), textAt(header, "producer_version"),
                         textAt(header, "domain")};
    ifPresent(header, "model_version",
              [&](const Json& v) { model_.provenance.modelVersion = v.integer(); });
    ifPresent(header, "ir_version", [&](const Json& v) { model_.irVersion = v.integer(); });
    model_.notes = readNotes(header);
  }

  void readFunction(const Json& object) {
    object.allowKeys(
        withGraphKeys({"domain", "overload", "opset", "opsets", "parameters", "defaults"}));
    auto function = std::make_shared<Function>();
    function->name = object.at("name").text();
    function->domain = readDomain(object);
    function->overload = textAt(object, "overload");
    function->opsets = readOpsets(object, model_.opset());
    ifPresent(object, "parameters",
              [&](const Json& names) { function->parameters = readTexts(names); });
    ifPresent(object, "defaults", [&](const Json& attrs) {
      UnlinkedNode holder;
      for (const Json::Member& member : attrs.object()) readTypedAttribute(member, holder, 0);
      function->defaults = std::move(holder.attrs);
    });
    function->body = linkGraph(readGraph(object, 0), false);
    function->body.name.clear();
    model_.functions.push_back(std::move(function));
  }

  UnlinkedGraph readGraph(const Json& object, int depth) {
    if (depth > kMaxNesting) fail("subgraphs nest more than {} deep", kMaxNesting);
    UnlinkedGraph unlinked{
        textAt(object, "name"), readNotes(object), readValues(object, "inputs", "input"),
        readValues(object, "outputs", "output"), readValues(object, "values", "value")};
    forEachItem(object, "layers", "layer",
                [&](const Json& layer) { unlinked.nodes.push_back(readLayer(layer, depth)); });
    Json::Object tensors;
    ifPresent(object, "tensors", [&](const Json& value) { tensors = value.object(); });
    for (const Json::Member& member : tensors) {
      withContext([&] { return fmt::format("tensor '{}'", member.key); },
                  [&] {
                    unlinked.tensors.push_back({member.key, readTensor(member.value, member.key),
                                                readNotes(member.value)});
                  });
    }
    return unlinked;
  }

  /// A hand-written model may use the tensors of its weights file without listing them.
  void addUnlistedWeights(UnlinkedGraph& unlinked) const {
    if (weights_.tensors.empty()) return;
    std::unordered_set<std::string> defined;
    for (const UnlinkedValue& input : unlinked.inputs) defined.insert(input.name);
    for (const UnlinkedTensor& tensor : unlinked.tensors) defined.insert(tensor.name);
    for (const UnlinkedNode& node : unlinked.nodes)
      defined.insert(node.outputs.begin(), node.outputs.end());
    for (const UnlinkedNode& node : unlinked.nodes) {
      for (const std::string& name : node.inputs) {
        const auto stored = weights_.tensors.find(name);
        if (stored != weights_.tensors.end() && defined.insert(name).second)
          unlinked.tensors.push_back({name, stored->second});
      }
    }
  }

  Tensor readTensor(const Json& object, const std::string& name) const {
    object.allowKeys(withNoteKeys({"dtype", "shape", "data", "base64", "key"}));
    if (object.find("data") || object.find("base64")) return readInlineTensor(object);
    if (weights_.path.empty()) fail("it has no 'data', and the model names no 'weights' file");
    const std::string key = object.find("key") ? textAt(object, "key") : name;
    const auto stored = weights_.tensors.find(key);
    if (stored == weights_.tensors.end()) fail("'{}' has no tensor '{}'", weights_.path, key);
    TensorType stated;
    ifPresent(object, "dtype", [&](const Json& dtype) { stated.dtype = parseDType(dtype.text()); });
    ifPresent(object, "shape",
              [&](const Json& shape) { stated = TensorType::of(stated.dtype, readInts(shape)); });
    if (contradicts(stated, stored->second.type())) {
      if (stated.dtype == DType::Unknown) stated.dtype = stored->second.dtype();
      fail("it is {} here, but {} in '{}'", stated.str(), stored->second.type().str(),
           weights_.path);
    }
    return stored->second;
  }

  UnlinkedNode readLayer(const Json& layer, int depth) {
    layer.allowKeys(
        withNoteKeys({"name", "type", "domain", "overload", "inputs", "outputs", "attrs", "body"}));
    UnlinkedNode node{.name = textAt(layer, "name"),
                      .type = layer.at("type").text(),
                      .domain = readDomain(layer),
                      .overload = textAt(layer, "overload"),
                      .notes = readNotes(layer)};
    if (!layer.find("outputs")) node.outputs = {layer.at("name").text()};
    ifPresent(layer, "outputs", [&](const Json& names) { node.outputs = readTexts(names); });
    ifPresent(layer, "inputs", [&](const Json& names) { node.inputs = readTexts(names); });
    Json::Object attrs;
    ifPresent(layer, "attrs", [&](const Json& value) { attrs = value.object(); });
    if (layer.find("body")) {
      if (!attrs.empty() || inFunction_)
        fail("a layer with a body has no attributes, and is not in a function");
      node.domain = kCustomDomain;
      ifPresent(layer, "body", [&](const Json& body) {
        body.allowKeys(withGraphKeys({}));
        node.body = std::make_unique<Graph>(linkGraph(readGraph(body, depth + 1), false));
      });
    } else if (layer.find("domain")) {
      for (const Json::Member& member : attrs) readTypedAttribute(member, node, depth);
    } else {
      if (inFunction_) fail("a layer of a function needs a 'domain' and typed attributes");
      readKnownLayer(attrs, node, depth);
    }
    return node;
  }

  void readKnownLayer(const Json::Object& attrs, UnlinkedNode& node, int depth) {
    const CustomOperator* custom = findCustom(model_.operators, node.type);
    const std::string type = custom ? "" : lowered(node.type);
    if (type == "activation" || type == "dense") {
      ops::Activation activation;
      for (const auto& [key, value] : attrs) {
        if (key != "activation")
          fail("unknown attribute '{}'{}", key, suggestion(key, {"activation"}));
        activation = readActivation(value);
      }
      if (type == "dense") {
        node.type = "Gemm";
        node.attrs.set("transB", int64_t{1});
        ops::setFusedActivation(node.attrs, activation);
      } else if (attrs.empty()) {
        fail("attribute 'activation' is missing");
      } else if (activation.kind == ops::Activation::None) {
        node.type = "Identity";
      } else {
        node.type = ops::infoOf(activation).op;
        node.attrs = ops::attrsOf(activation);
      }
      node.op = &findOp(node.type);
      return;
    }
    if (type == "conv2d") planar_.insert(node.label());
    node.op = custom ? &custom->op : &findOp(type == "conv2d" ? "Conv" : node.type);
    node.type = node.op->name;
    for (const Json::Member& member : attrs) readKnownAttribute(member, node, depth);
  }

  void readKnownAttribute(const Json::Member& member, UnlinkedNode& node, int depth) {
    const auto spec = findAttribute(*node.op, member.key);
    if (!spec) failUnknownAttribute(*node.op, member.key);
    const bool fused = member.key == "activation" && ops::canFuseActivation(*node.op);
    if (member.value.isObject() && !fused) return readTypedAttribute(member, node, depth);
    withContext([&] { return fmt::format("attribute '{}'", member.key); },
                [&] {
                  if (fused)
                    return ops::setFusedActivation(node.attrs, readActivation(member.value));
                  node.attrs.set(member.key, readPlainValue(member.value, spec->value));
                });
  }

  const OpDef& findOp(const std::string& type) const {
    if (const OpDef* op = model_.ops->find(type, model_.opset())) return *op;
    std::vector<std::string> names{"Conv2D", "Dense", "Activation"};
    for (const OpDef& op : model_.ops->all()) {
      names.push_back(op.name);
      if (lowered(op.name) != lowered(type)) continue;
      if (const OpDef* found = model_.ops->find(op.name, model_.opset())) return *found;
      fail("{} needs an opset from {} to {}, and the model's is {}", op.name, op.since, op.until,
           model_.opset());
    }
    for (const auto& custom : model_.operators) names.push_back(custom->op.name);
    const std::string hint = suggestion(type, names);
    fail(
        "unknown type '{}'{}", type,
        hint.empty()
            ? R"(; define it with --ops, or to pass it through, give its "domain", such as "ai.onnx")"
            : hint);
  }

  void readTypedAttribute(const Json::Member& member, UnlinkedNode& node, int depth) {
    withContext([&] { return fmt::format("attribute '{}'", member.key); },
                [&] {
                  if (member.value.isString())
                    return node.attrs.set(member.key, member.value.text());
                  if (!member.value.isObject())
                    fail(R"(say its type, as in {{"int": 1}} or {{"floats": [1, 2]}})");
                  readTypedValue(member.key, member.value, node, depth);
                });
  }

  void readTypedValue(const std::string& name, const Json& typed, UnlinkedNode& node, int depth) {
    typed.allowKeys({"int", "float", "string", "ints", "floats", "strings", "tensor", "graph",
                     "graphs", "kind", "ref", "name", "extra"});
    size_t modifiers = 0;
    for (const char* key : {"ref", "name", "extra"}) modifiers += typed.find(key) ? 1 : 0;
    if (typed.object().size() != modifiers + 1) fail("it must have exactly one value");
    Attribute attribute{name, {}, false, fromBase64(textAt(typed, "extra")), textAt(typed, "name")};
    const Attrs kinds{{"int", int64_t{}},
                      {"float", float{}},
                      {"string", std::string()},
                      {"ints", Ints()},
                      {"floats", std::vector<float>()},
                      {"strings", std::vector<std::string>()}};
    const auto addSubgraph = [&](const Json& graph, bool listed) {
      graph.allowKeys(withGraphKeys({}));
      node.subgraphs.push_back(
          {name, listed, std::make_unique<Graph>(linkGraph(readGraph(graph, depth + 1), true))});
    };
    for (const auto& [key, value] : typed.object()) {
      if (const Attribute* kind = kinds.find(key))
        attribute.value = readPlainValue(value, kind->value);
      if (key == "tensor") attribute.value = readTensor(value, {});
      if (key == "kind")
        attribute.value =
            OpaqueAttribute{static_cast<int32_t>(value.integer()), textAt(typed, "ref")};
      if (key == "graph") return addSubgraph(value, false);
      if (key != "graphs") continue;
      for (const Json& graph : value.array()) addSubgraph(graph, true);
      return;
    }
    node.attrs.set(std::move(attribute));
  }

  void checkConv2D() const {
    for (const GraphNode& node : model_.graph.nodes()) {
      if (!node.is("Conv") || !planar_.contains(node.name())) continue;
      const TensorType& weight = node.input(1)->type();
      if (weight.shape && weight.rank() != 4)
        fail("layer '{}' is a Conv2D, but its weight is {}; use the type Conv", node.name(),
             weight.str());
    }
  }

  Model model_;
  WeightsFile weights_;
  std::unordered_set<std::string> planar_;  // The layers typed Conv2D.
  bool inFunction_ = false;
};

}  // namespace
}  // namespace ceras::json

namespace ceras {

Model readCerasJson(std::string_view bytes, const std::string& path, const OpRegistry& ops,
                    const CustomOperators& custom) {
  return json::Reader(path, ops, custom).read(Json::parse(bytes));
}

}  // namespace ceras
