#include "formats/keras/layer.hpp"

#include "ir/dtype.hpp"
#include "ir/unlinked.hpp"
#include "support/json_keys.hpp"

namespace ceras::keras {
namespace {

/// Sets `shape` from the first item at each depth.
void collectNumbers(const Json& wrapped, size_t depth, Ints& shape, std::vector<double>& numbers) {
  const Json json = untupled(wrapped);
  if (!json.isArray()) return numbers.push_back(json.real());
  if (depth == shape.size()) shape.push_back(std::ssize(json.array()));
  for (const Json& item : json.array()) collectNumbers(item, depth + 1, shape, numbers);
}

void collectInts(const Json& wrapped, Ints& numbers) {
  constexpr int64_t kLargest = int64_t{1} << 30U;
  const Json json = untupled(wrapped);
  if (!json.isArray()) {
    if (json.integer() < -kLargest || json.integer() > kLargest) fail("it is out of range");
    return numbers.push_back(json.integer());
  }
  for (const Json& item : json.array()) collectInts(item, numbers);
}

}  // namespace

bool hasClass(const Json& json, std::string_view name) {
  const auto className = json.isObject() ? json.find("class_name") : std::nullopt;
  return className && className->isString() && className->text() == name;
}

Json untupled(const Json& json) {
  if (!hasClass(json, "__tuple__")) return json;
  return json.find("items") ? json.at("items") : json.at("config").at("value");
}

Tensor arrayOf(const Json& json) {
  const bool wrapped = hasClass(json, "__numpy__") || hasClass(json, "__tensor__");
  Ints shape;
  std::vector<double> numbers;
  collectNumbers(wrapped ? json.at("config").at("value") : json, 0, shape, numbers);
  return Tensor::of(shape, numbers).as(DType::Float32);
}

std::optional<Json> Config::find(std::string_view key) const {
  const auto value = json_.find(key);
  return value && !value->isNull() ? std::optional(untupled(*value)) : std::nullopt;
}

Json Config::at(std::string_view key) const {
  if (!find(key)) fail("its config has no '{}'", key);
  return *find(key);
}

bool Config::flag(std::string_view key, bool fallback) const {
  return integer(key, fallback ? 1 : 0) != 0;
}

int64_t Config::integer(std::string_view key, int64_t fallback) const {
  const Ints numbers = ints(key, {fallback});
  if (numbers.size() != 1) fail("'{}' must be one number", key);
  return numbers[0];
}

double Config::real(std::string_view key, double fallback) const {
  if (!find(key)) return fallback;
  const Tensor array = inKey(key, [&] { return arrayOf(at(key)); });
  if (array.size() != 1) fail("'{}' must be one number", key);
  return array.values<double>()[0];
}

std::string Config::text(std::string_view key, const std::string& fallback) const {
  return find(key) ? inKey(key, [&] { return at(key).text(); }) : fallback;
}

Ints Config::ints(std::string_view key, const Ints& fallback) const {
  if (!find(key)) return fallback;
  Ints numbers;
  inKey(key, [&] { collectInts(at(key), numbers); });
  return numbers;
}

bool isKerasModule(const std::string& module) {
  const std::string package = module.substr(0, module.find('.'));
  return package == "keras" || package == "tf_keras" || package == "tensorflow";
}

Layer::Layer(const Json& json, int depth)
    : className(json.at("class_name").text()), config(json.at("config")) {
  if (depth > kMaxNesting) fail("its models nest more than {} deep", kMaxNesting);
  const Config outer(json);
  const size_t package = className.rfind('>');
  className.erase(0, package + 1);
  isForeign = package != std::string::npos ||
              (json.find("module") && !isKerasModule(outer.text("module", "")));
  isOperation = outer.text("module", "").starts_with("keras.src.ops");
  calls = outer.find("inbound_nodes");
  sharedId = outer.find("shared_object_id");
  // Before Keras 2.2.3, the config of a Sequential was its list of layers.
  const bool isList = json.at("config").isArray();
  if (isList) config = outer;
  name = outer.text("name", config.text("name", lowered(className)));
  isModel = className == "Sequential" || (className == "Pipeline" && !isForeign) ||
            (config.find("layers") && config.find("output_layers"));
  if (!json.find("module") && isKnown(*this)) foreignSign = signOfAnotherClass(className, config);
  isForeign = isForeign || !foreignSign.empty();
  const auto activation = isKnown(*this) ? config.find("activation") : std::nullopt;
  if (activation && !activation->isString() && !hasClass(*activation, "function"))
    layers.emplace_back(*activation, depth + 1);
  if (!isModel) return;
  for (const Json& layer : config.at(isList ? "config" : "layers").array())
    layers.emplace_back(layer, depth + 1);
}

std::string Layer::describe() const { return fmt::format("layer '{}' ({})", name, className); }

}  // namespace ceras::keras
