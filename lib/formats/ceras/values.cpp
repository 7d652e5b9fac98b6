#include "formats/ceras/values.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/dtype.hpp"
#include "support/files.hpp"

namespace ceras::json {
namespace {

Dim readDim(const Json& dim) {
  if (dim.isNull()) return {};
  if (dim.isString() || dim.isObject()) return Dim::symbol(dim.text());
  return dim.integer() == -1 ? Dim() : Dim(dim.integer());
}

JsonTree spellDim(const Dim& dim) {
  return dim.known()          ? JsonTree(dim.value())
         : dim.name().empty() ? JsonTree()
                              : JsonTree(dim.name());
}

/// Lists may nest, as NumPy's tolist() gives them.
void flatten(const Json& data, const Ints& shape, size_t depth, Json::Array& elements) {
  const Json::Array items = data.isArray() ? data.array() : Json::Array();
  if (data.isArray() != (depth < shape.size()) ||
      (data.isArray() && std::ssize(items) != shape[depth]))
    fail("its nested lists differ in length");
  if (!data.isArray()) return elements.push_back(data);
  for (const Json& item : items) flatten(item, shape, depth + 1, elements);
}

Ints nestedShape(std::optional<Json> data) {
  Ints shape;
  while (data && data->isArray()) {
    const Json::Array items = data->array();
    shape.push_back(std::ssize(items));
    data = items.empty() ? std::nullopt : std::optional(items[0]);
  }
  return shape;
}

Tensor tensorOfElements(DType dtype, const Ints& shape, const Json::Array& elements) {
  const auto collect = [&](auto read) {
    std::vector<decltype((elements[0].*read)())> values;
    values.reserve(elements.size());
    for (const Json& element : elements) values.push_back((element.*read)());
    return values;
  };
  if (dtype == DType::String) return Tensor::ofStrings(shape, collect(&Json::text));
  if (dtype == DType::UInt64) {
    const auto values = collect(&Json::unsignedInteger);
    return Tensor::copyOf(dtype, shape, std::as_bytes(std::span(values)));
  }
  if (!isNumeric(dtype)) fail("a {} tensor needs 'base64' in place of 'data'", nameOf(dtype));
  if (isFloat(dtype)) {
    const auto values = collect(&Json::real);
    Tensor tensor = Tensor::of(shape, values).as(dtype);
    const auto rounded = tensor.values<double>();
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::isfinite(values[i]) && !std::isfinite(rounded[i]))
        fail("{} does not fit {}", values[i], nameOf(dtype));
    }
    return tensor;
  }
  const Ints values = collect(&Json::integer);
  Tensor tensor = Tensor::of(shape, values).as(dtype);
  const Ints narrowed = tensor.values<int64_t>();
  const auto misfit = std::mismatch(values.begin(), values.end(), narrowed.begin()).first;
  if (misfit != values.end()) fail("{} does not fit {}", *misfit, nameOf(dtype));
  return tensor;
}

/// Null if numbers cannot hold the bits: other types, or a NaN with a payload.
JsonTree spellElements(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::String) return tensor.strings();
  if (!isNumeric(dtype)) return {};
  if (dtype == DType::UInt64) {
    const Tensor aligned = tensor.as(dtype);
    return std::span(aligned.data<uint64_t>(), aligned.size());
  }
  if (!isFloat(dtype)) return tensor.values<int64_t>();
  auto values = tensor.values<double>();
  for (double& v : values) v = std::isnan(v) ? std::nan("") : v;
  if (!(Tensor::of(tensor.shape(), values).as(dtype) == tensor)) return {};
  return jsonList(values, [&](double v) {
    return dtype == DType::Float64 ? v : shortest(static_cast<float>(v));
  });
}

std::string withoutSeparators(std::string_view name) {
  std::string text = lowered(name);
  std::erase_if(text, [](char c) { return c == '_' || c == '-'; });
  return text;
}

}  // namespace

std::string textAt(const Json& object, std::string_view key) {
  std::string text;
  ifPresent(object, key, [&](const Json& value) { text = value.text(); });
  return text;
}

Ints readInts(const Json& list) {
  Ints values;
  for (const Json& item : list.array()) values.push_back(item.integer());
  return values;
}

std::vector<std::string> readTexts(const Json& list) {
  std::vector<std::string> values;
  for (const Json& item : list.array()) values.push_back(item.isNull() ? "" : item.text());
  return values;
}

float readFloat(const Json& number) {
  return tensorOfElements(DType::Float32, {}, {number}).data<float>()[0];
}

std::vector<std::string> withNoteKeys(std::vector<std::string> keys) {
  keys.insert(keys.end(), {"doc", "metadata", "extra"});
  return keys;
}

Notes readNotes(const Json& object) {
  Notes notes{textAt(object, "doc"), {}, fromBase64(textAt(object, "extra"))};
  ifPresent(object, "metadata", [&](const Json& metadata) {
    if (metadata.isObject()) {
      for (const auto& [key, value] : metadata.object())
        notes.metadata.emplace_back(key, value.text());
      return;
    }
    for (const Json& entry : metadata.array()) {
      const auto pair = readTexts(entry);
      if (pair.size() != 2) fail("an entry must be a key and a value");
      notes.metadata.emplace_back(pair[0], pair[1]);
    }
  });
  return notes;
}

void addNotes(JsonTree& object, const Notes* notes) {
  if (!notes) return;
  JsonTree byKey;
  std::set<std::string_view> keys;
  for (const auto& [key, value] : notes->metadata) {
    if (isUtf8(key) && keys.insert(key).second) addKey(byKey, key, value);
  }
  addIfAny(object,
           {{"doc", notes->doc},
            {"metadata", keys.size() == notes->metadata.size() ? byKey : JsonTree(notes->metadata)},
            {"extra", toBase64(notes->extra)}});
}

Declaration readDeclaration(const Json& object, bool dtypeDefaults) {
  object.allowKeys(withNoteKeys({"name", "dtype", "shape", "onnx_type"}));
  Declaration declared{{dtypeDefaults ? DType::Float32 : DType::Unknown},
                       fromBase64(textAt(object, "onnx_type")),
                       readNotes(object)};
  ifPresent(object, "dtype",
            [&](const Json& dtype) { declared.type.dtype = parseDType(dtype.text()); });
  ifPresent(object, "shape", [&](const Json& dims) {
    Shape& shape = declared.type.shape.emplace();
    for (const Json& dim : dims.array()) shape.push_back(readDim(dim));
    checkShape(shape);
  });
  return declared;
}

JsonTree spellDeclaration(const std::string& name, const Declaration& declared) {
  JsonTree object{{"name", name}, {"dtype", nameOf(declared.type.dtype)}};
  if (declared.type.shape) object["shape"] = jsonList(*declared.type.shape, spellDim);
  addIfAny(object, {{"onnx_type", toBase64(declared.encodedType)}});
  addNotes(object, &declared.notes);
  return object;
}

Tensor readInlineTensor(const Json& object) {
  const DType dtype = object.find("dtype") ? parseDType(textAt(object, "dtype")) : DType::Float32;
  const auto data = object.find("data");
  if (data && object.find("base64")) fail("it has both 'data' and 'base64'");
  const Ints nested = nestedShape(data);
  Ints shape = nested;
  ifPresent(object, "shape", [&](const Json& dims) { shape = readInts(dims); });
  if (!data) {
    if (dtype == DType::String) fail("a string tensor needs 'data'");
    return Tensor::copyOf(dtype, shape, asBytes(fromBase64(textAt(object, "base64"))));
  }
  Json::Array elements;
  flatten(*data, nested, 0, elements);
  if (nested.size() > 1 && nested != shape)
    fail("its shape is {}, but its lists nest as {}", listText(shape), listText(nested));
  if (elementCount(shape) != std::ssize(elements)) {
    fail("shape {} needs {}, but data has {}", listText(shape),
         counted(elementCount(shape), "number"), elements.size());
  }
  return tensorOfElements(dtype, shape, elements);
}

void addTensorType(JsonTree& object, const Tensor& tensor) {
  if (tensor.dtype() != DType::Float32) object["dtype"] = nameOf(tensor.dtype());
  object["shape"] = tensor.shape();
}

void addTensorData(JsonTree& object, const Tensor& tensor) {
  JsonTree elements = spellElements(tensor);
  elements.is_null() ? addKey(object, "base64", toBase64(asText(tensor.bytes())))
                     : addKey(object, "data", std::move(elements));
}

ops::Activation readActivation(const Json& value) {
  const std::string name =
      value.isNull() ? "linear" : (value.isObject() ? value.at("type") : value).text();
  if (lowered(name) == "linear") return {};
  std::vector<std::string> names;
  for (const ops::ActivationInfo& info : ops::activationTable()) {
    names.emplace_back(info.name);
    if (withoutSeparators(info.name) != withoutSeparators(name)) continue;
    ops::Activation activation = info.withDefaults();
    if (!value.isObject()) return activation;
    std::vector<std::string> keys{"type"};
    for (const size_t i : {0, 1}) {
      if (info.parameters[i].name.empty()) continue;
      keys.emplace_back(info.parameters[i].name);
      ifPresent(value, keys.back(), [&](const Json& number) {
        (i == 0 ? activation.alpha : activation.beta) = readFloat(number);
      });
    }
    value.allowKeys(keys);
    return activation;
  }
  const std::string hint =
      lowered(name) == "silu" ? "; did you mean 'swish'?" : suggestion(name, names);
  fail("unknown activation '{}'{}", name,
       hint.empty() ? "; the names are " + join(names, ", ") : hint);
}

JsonTree spellActivation(const ops::Activation& activation) {
  const ops::ActivationInfo& info = ops::infoOf(activation);
  if (ops::describe(activation) == info.name) return info.name;
  JsonTree object{{"type", info.name}};
  for (const Attribute& parameter : ops::attrsOf(activation))
    object[parameter.name] = shortest(std::get<float>(parameter.value));
  return object;
}

}  // namespace ceras::json
