#include "formats/keras/calls.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace ceras::keras {
namespace {

/// [layer, call, result], which in Keras 2 may go on with keyword arguments.
bool isTriple(const Json& json) {
  return json.isArray() && json.array().size() >= 3 && json.array()[0].isString();
}

bool isTensor(const Json& json) { return hasClass(json, "__keras_tensor__"); }

bool holdsTensor(const Json& wrapped) {
  const Json json = untupled(wrapped);
  if (isTriple(json) || isTensor(json)) return true;
  if (json.isArray()) return std::ranges::any_of(json.array(), holdsTensor);
  return json.isObject() && std::ranges::any_of(json.object(), holdsTensor, &Json::Member::value);
}

class Collector {
 public:
  void collect(const Json& wrapped, const std::string& key = {}) {
    const Json json = untupled(wrapped);
    if (!holdsTensor(json)) {
      references.push_back({.constant = arrayOf(json)});
    } else if (isTensor(json)) {
      collect(json.at("config").at("keras_history"), key);
    } else if (isTriple(json)) {
      const Json::Array parts = json.array();
      references.push_back(
          parts[0].text() == "_CONSTANT_VALUE"
              ? Reference{.constant = arrayOf(parts[2])}
              : Reference{parts[0].text(), parts[1].integer(), parts[2].integer(), {}, key});
      if (parts.size() > 3) keywords = parts[3];
    } else if (json.isArray()) {
      for (const Json& item : json.array()) collect(item);
    } else {
      std::map<std::string, Json> sorted;
      for (const auto& [name, value] : json.object()) sorted.emplace(name, value);
      for (const auto& [name, value] : sorted) collect(value, name);
    }
  }

  std::vector<Reference> references;
  std::optional<Json> keywords;
};

}  // namespace

Inbound::Inbound(const Json& node, const Layer& layer) {
  Collector found;
  const auto isList = [](const Json& json) {
    return untupled(json).isArray() && holdsTensor(json);
  };
  if (node.isObject() && node.find("args")) {
    for (const Json& argument : untupled(node.at("args")).array()) {
      if (layer.className == "GetItem" && !found.references.empty()) {
        index = argument;
      } else {
        listed = listed || isList(argument);
        found.collect(argument);
      }
    }
    found.keywords = node.find("kwargs");
  } else {
    listed = node.isArray() && !isTriple(node);
    found.collect(node);
  }
  if (const auto keywords = found.keywords) {
    constexpr std::array<std::string_view, 6> kOperands{"inputs", "x", "x1", "xs", "y", "x2"};
    constexpr std::array<std::string_view, 5> kSettings{"alpha", "approximate", "axis", "dtype",
                                                        "shape"};
    if (layer.wrapsFunction()) settings = keywords;
    for (const auto& [key, value] : keywords->object()) {
      const bool isSetting =
          settings && std::find(kSettings.begin(), kSettings.end(), key) != kSettings.end();
      const bool harmless =
          value.isNull() || key == "name" || ((key == "mask" || isSetting) && !holdsTensor(value));
      if (settings && key == "slice_spec") {
        index = value;
      } else if (key == "training" && !harmless) {
        trains = value.integer() != 0;
      } else if (!harmless &&
                 std::find(kOperands.begin(), kOperands.end(), key) == kOperands.end()) {
        fail("its argument '{}' is not supported", key);
      }
    }
    for (const std::string_view key : kOperands) {
      const auto value = Config(*keywords).find(key);
      if (value) found.collect(*value);
      if (value) listed = (key == "inputs" || key == "xs") && isList(*value);
    }
  }
  if (index && holdsTensor(*index)) fail("an index that is a tensor is not supported");
  arguments = std::move(found.references);
}

std::vector<Reference> referencesIn(const Json& ports) {
  Collector found;
  found.collect(ports);
  return std::move(found.references);
}

}  // namespace ceras::keras
