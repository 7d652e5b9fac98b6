#include "target/target.hpp"

#include <algorithm>

#include "ops/activation.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/window.hpp"
#include "rules/json_source.hpp"
#include "support/files.hpp"

namespace ceras::target {
namespace {

const std::vector<std::string>& limitKeys() {
  static const std::vector<std::string> keys{"kernel",       "stride", "dilation",
                                             "pad",          "group",  "in_channels",
                                             "out_channels", "height", "width"};
  return keys;
}

/// One number, or one for each axis. Empty if it is not known, or the layer has no such thing.
Ints propertyOf(const Node& layer, const std::string& key) {
  const auto size = [](const Value* value, int64_t axis) {
    const Dim dim = value ? value->type().dim(axis) : Dim();
    return dim.known() ? Ints{dim.value()} : Ints();
  };
  const int64_t channels =
      layer.is("Gemm") || layer.is("IntDense") ? layer.output()->type().rank() - 1 : 1;
  if (key == "in_channels") return size(layer.input(0), channels);
  if (key == "out_channels") return size(layer.output(), channels);
  if (key == "height" || key == "width") return size(layer.input(0), key == "height" ? 2 : 3);
  if (key == "group") return {layer.attrs().has("group") ? layer.attrs().integer("group") : 1};
  if (key == "pad") {
    const auto window = layer.op() ? ops::Window::of(layer) : std::nullopt;
    return window ? window->pads : Ints();
  }
  const std::string attribute = key == "kernel" ? "kernel_shape" : key + "s";
  return layer.attrs().has(attribute) ? layer.attrs().ints(attribute) : Ints();
}

std::string sizeText(const Ints& values) {
  return ops::allEqual(values, values[0]) ? std::to_string(values[0]) : join(values, "x");
}

std::string breach(const std::string& key, const Limit& limit, const Node& layer) {
  const Ints values = propertyOf(layer, key);
  if (values.empty()) return fmt::format("its {} is not known", key);
  if (limit.depthwise && values == propertyOf(layer, "in_channels") &&
      values == propertyOf(layer, "out_channels"))
    return {};
  const auto fits = [&](const Ints& entry) {
    return entry.size() == 1 ? ops::allEqual(values, entry[0]) : entry == values;
  };
  if ((!limit.allowed.empty() || limit.depthwise) &&
      std::none_of(limit.allowed.begin(), limit.allowed.end(), fits)) {
    std::vector<std::string> entries;
    for (const Ints& entry : limit.allowed) entries.push_back(join(entry, "x"));
    if (limit.depthwise) entries.emplace_back("depthwise");
    return fmt::format("{} {} is not in [{}]", key, sizeText(values), join(entries, ", "));
  }
  for (const int64_t value : values) {
    if (value > limit.max)
      return fmt::format("{} {} is above {}", key, sizeText(values), limit.max);
    if (value < limit.min)
      return fmt::format("{} {} is below {}", key, sizeText(values), limit.min);
    if (value % limit.multipleOf != 0)
      return fmt::format("{} {} is not a multiple of {}", key, sizeText(values), limit.multipleOf);
  }
  return {};
}

Limit readLimit(const Json& json, const std::string& key) {
  Limit limit;
  if (json.isObject()) {
    json.allowKeys({"min", "max", "multiple_of"});
    ifPresent(json, "min", [&](const Json& n) { limit.min = n.integer(); });
    ifPresent(json, "max", [&](const Json& n) { limit.max = n.integer(); });
    ifPresent(json, "multiple_of", [&](const Json& n) { limit.multipleOf = n.integer(); });
    if (limit.multipleOf < 1) fail("multiple_of must be positive");
    return limit;
  }
  for (const Json& entry : json.isArray() ? json.array() : Json::Array{json}) {
    if (key == "group" && entry.isString() && entry.text() == "depthwise") {
      limit.depthwise = true;
      continue;
    }
    Ints& numbers = limit.allowed.emplace_back();
    for (const Json& n : entry.isArray() ? entry.array() : Json::Array{entry})
      numbers.push_back(n.integer());
  }
  if (limit.allowed.empty() && !limit.depthwise) fail("an empty list allows nothing");
  return limit;
}

double readRate(const Json& object, std::string_view key) {
  double rate = 0;
  ifPresent(object, key, [&](const Json& number) {
    rate = number.real();
    if (!(rate > 0 && rate < 1e18)) fail("it must be a positive number");
  });
  return rate;
}

/// A target may name types that this model lacks, so a likely typo is only a warning.
std::vector<std::string> readTypes(const Json& json, const std::vector<std::string>& known,
                                   std::vector<std::string>& warnings) {
  std::vector<std::string> types = rules::readLines(json);
  for (std::string& type : types) {
    const auto same = std::find_if(known.begin(), known.end(), [&](const std::string& k) {
      return lowered(k) == lowered(type);
    });
    const std::string hint = same == known.end() ? suggestion(type, known) : "";
    if (same != known.end()) type = *same;
    if (!hint.empty())
      warnings.push_back(fmt::format("the target names the unknown type '{}'{}", type, hint));
  }
  return types;
}

Unit readUnit(const Json& json, const std::vector<std::string>& known,
              std::vector<std::string>& warnings) {
  std::vector<std::string> keys = limitKeys();
  keys.insert(keys.end(), {"name", "doc", "op", "then", "macs_per_cycle", "call"});
  json.allowKeys(keys);
  Unit unit{json.at("name").text(), readTypes(json.at("op"), known, warnings)};
  if (unit.name.empty() || unit.name == "cpu" || unit.name == "free")
    fail("'{}' cannot name a unit", unit.name);
  for (const std::string& key : limitKeys())
    ifPresent(json, key,
              [&](const Json& limit) { unit.limits.emplace_back(key, readLimit(limit, key)); });
  ifPresent(json, "then", [&](const Json& chains) {
    if (!chains.array().empty()) unit.chains.clear();
    for (const Json& chain : chains.array())
      unit.chains.push_back(readTypes(chain, known, warnings));
  });
  unit.macsPerCycle = readRate(json, "macs_per_cycle");
  ifPresent(json, "call", [&](const Json& call) { unit.call = call.text(); });
  return unit;
}

}  // namespace

std::string Unit::driver() const { return call.empty() ? "run_" + wordOf(name) : call; }

std::string Unit::objection(const Node& layer) const {
  for (const auto& [key, limit] : limits) {
    if (std::string reason = breach(key, limit, layer); !reason.empty()) return reason;
  }
  return {};
}

bool hasFunction(const Node& layer, const std::string& type) {
  if (!ops::isIntegerLayer(layer) || !layer.attrs().has("function")) return false;
  const auto function = ops::functionOf(layer.attrs());
  if (!function) return layer.attrs().text("function") == type;
  return type == "Relu6" ? ops::describe(*function) == "relu6" : ops::infoOf(*function).op == type;
}

bool hasType(const Node& layer, const std::string& type) {
  if (ops::isIntegerLayer(layer)) {
    static const std::set<std::pair<std::string, std::string>> others{
        {"IntDense", "Gemm"},
        {"IntDense", "MatMul"},
        {"IntMean", "GlobalAveragePool"},
        {"IntMean", "ReduceMean"}};
    if (layer.is("IntConv") && type == "Conv2D") return layer.output()->type().rank() == 4;
    return layer.is(type) || layer.is("Int" + type) || others.contains({layer.type(), type}) ||
           ((layer.is("IntTable") || layer.is("IntRescale")) && hasFunction(layer, type));
  }
  if (type == "Add" && layer.is("Sum")) return layer.inputs().size() == 2;
  const auto activation = type == "Relu6" ? ops::activationOf(layer) : std::nullopt;
  return activation ? ops::describe(*activation) == "relu6"
                    : layer.type() == type || layerType(layer) == type;
}

Target loadTarget(const std::string& path, const Model& model, std::vector<std::string>& warnings) {
  std::vector<std::string> known{"Conv2D", "Dense", "Relu6", "Rescale", "Table"};
  for (const OpDef& op : model.ops->all()) known.push_back(op.name);
  for (const auto& custom : model.operators) known.push_back(custom->op.name);
  for (const GraphNode& node : model.graph.nodes()) {
    if (!node.op()) known.push_back(node.type());
  }
  const auto file = InputFile::open(path);
  return withContext(
      [&] { return path; },
      [&] {
        const Json root = Json::parse(file->text());
        checkFileKeys(root, {"name", "units", "free", "clock_mhz", "transfer_mb_s", "arithmetic"});
        Target target{root.find("name") ? root.at("name").text() : fileName(path)};
        root.at("units");
        forEachItem(root, "units", "unit", [&](const Json& item) {
          Unit unit = readUnit(item, known, warnings);
          for (const Unit& earlier : target.units) {
            if (earlier.name == unit.name) fail("there is another unit of this name");
          }
          target.units.push_back(std::move(unit));
        });
        ifPresent(root, "free",
                  [&](const Json& types) { target.free = readTypes(types, known, warnings); });
        target.clockMhz = readRate(root, "clock_mhz");
        target.transferMbPerS = readRate(root, "transfer_mb_s");
        ifPresent(root, "arithmetic", [&](const Json& arithmetic) {
          target.arithmetic = quant::Arithmetic::read(arithmetic);
        });
        return target;
      });
}

}  // namespace ceras::target
