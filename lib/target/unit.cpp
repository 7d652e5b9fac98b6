// Which layers a unit can run.
#include <algorithm>

#include "analysis/linear.hpp"
#include "ops/activation.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/quantized.hpp"
#include "ops/window.hpp"
#include "target/target.hpp"

namespace ceras::target {
namespace {

/// One number, or one for each axis. Empty if it is not known, or the layer has no such thing.
Ints propertyOf(const Node& layer, const std::string& key) {
  const auto size = [](const Value* value, int64_t axis) {
    const Dim dim = value ? value->type().dim(axis) : Dim();
    return dim.known() ? Ints{dim.value()} : Ints();
  };
  const auto linear = analysis::LinearLayer::of(&layer);
  const bool rows = linear && linear->isDense() && linear->takesBias;
  const int64_t channels = rows ? layer.output()->type().rank() - 1 : 1;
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

std::string breach(const std::string& key, const Limit& limit, const Ints& values) {
  if (!limit.allowed.empty() || limit.depthwise) {
    std::vector<std::string> entries;
    entries.reserve(limit.allowed.size() + 1);
    for (const Ints& entry : limit.allowed) entries.push_back(join(entry, "x"));
    if (limit.depthwise) entries.emplace_back("depthwise");
    return fmt::format("{} {} is not in [{}]", key, sizeText(values), join(entries, ", "));
  }
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  if (*most > limit.max) return fmt::format("{} {} is above {}", key, sizeText(values), limit.max);
  if (*least < limit.min) return fmt::format("{} {} is below {}", key, sizeText(values), limit.min);
  return fmt::format("{} {} is not a multiple of {}", key, sizeText(values), limit.multipleOf);
}

bool isOfType(const ops::Activation& function, const std::string& type) {
  return type == "Relu6" ? ops::describe(function) == "relu6" : ops::infoOf(function).op == type;
}

}  // namespace

const std::vector<std::string>& limitKeys() {
  static const std::vector<std::string> keys{"kernel",       "stride", "dilation",
                                             "pad",          "group",  "in_channels",
                                             "out_channels", "height", "width"};
  return keys;
}

bool Limit::allows(std::span<const int64_t> values) const {
  const auto all = [&](const auto& holds) {
    return std::all_of(values.begin(), values.end(), holds);
  };
  if (allowed.empty() && !depthwise)
    return all([&](int64_t v) { return v >= min && v <= max && v % multipleOf == 0; });
  return std::any_of(allowed.begin(), allowed.end(), [&](const Ints& entry) {
    return entry.size() == 1 ? all([&](int64_t v) { return v == entry[0]; })
                             : std::equal(entry.begin(), entry.end(), values.begin(), values.end());
  });
}

std::optional<int64_t> Limit::from(int64_t size) const {
  constexpr int64_t kMostAdded = 4096;
  std::optional<int64_t> least;
  if (allowed.empty() && std::max(min, multipleOf) <= size + kMostAdded)
    least = ceilDiv(std::max(size, min), multipleOf) * multipleOf;
  for (const Ints& entry : allowed) {
    if (entry.size() == 1 && entry[0] >= size) least = std::min(least.value_or(entry[0]), entry[0]);
  }
  return least && *least <= std::min(max, size + kMostAdded) ? least : std::nullopt;
}

int64_t Limit::largest() const {
  int64_t most = allowed.empty() ? max / multipleOf * multipleOf : 0;
  for (const Ints& entry : allowed) most = std::max(most, entry.size() == 1 ? entry[0] : 0);
  return most;
}

std::optional<Channels> paddableChannels(const Node& layer) {
  const auto linear = analysis::LinearLayer::ofFloats(&layer);
  if (!linear || !(linear->kind == LinearForm::Conv || (linear->takesRows() && linear->takesBias)))
    return std::nullopt;
  const Ints in = propertyOf(layer, "in_channels");
  const Ints out = propertyOf(layer, "out_channels");
  const Ints group = propertyOf(layer, "group");
  const Value* bias = layer.input(2);
  const bool fits = !in.empty() && !out.empty() && in[0] > 0 && out[0] > 0 &&
                    linear->isConstant() && isFloat(linear->weight()->type().dtype) &&
                    (!bias || bias->type().dims() == out) &&
                    (group[0] == 1 || (group == in && group == out));
  return fits ? std::optional(Channels{in[0], out[0]}) : std::nullopt;
}

std::string Unit::driver() const { return call.empty() ? "run_" + wordOf(name) : call; }

const Limit& Unit::limit(std::string_view key) const {
  static const Limit none;
  for (const auto& [own, limit] : limits) {
    if (own == key) return limit;
  }
  return none;
}

std::optional<Channels> Unit::padded(Channels channels, bool depthwise) const {
  const auto in = limit("in_channels").from(channels.in);
  const auto out = limit("out_channels").from(depthwise ? in.value_or(0) : channels.out);
  if (!in || !out) return std::nullopt;
  return !depthwise || in == out ? Channels{*in, *out}
         : *out <= 2 * *in + 64  ? padded({*out, *out}, true)
                                 : std::nullopt;
}

std::string Unit::objection(const Node& layer, const std::optional<Channels>& channels) const {
  const auto property = [&](const std::string& key) {
    const Ints own = propertyOf(layer, key);
    if (channels && (key == "in_channels" || (key == "group" && own[0] > 1)))
      return Ints{channels->in};
    return channels && key == "out_channels" ? Ints{channels->out} : own;
  };
  for (const auto& [key, limit] : limits) {
    const Ints values = property(key);
    if (values.empty()) return fmt::format("its {} is not known", key);
    const bool depthwise =
        limit.depthwise && values == property("in_channels") && values == property("out_channels");
    if (!depthwise && !limit.allows(values)) return breach(key, limit, values);
  }
  return {};
}

bool hasFunction(const Node& layer, const std::string& type) {
  if (!ops::isIntegerLayer(layer) || !layer.attrs().has("function")) return false;
  const auto function = ops::functionOf(layer.attrs());
  if (!function) return layer.attrs().text("function") == type;
  return isOfType(*function, type);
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
  if (const auto bounds = ops::narrowingOf(layer)) return isOfType(*bounds, type);
  const auto activation = type == "Relu6" ? ops::activationOf(layer) : std::nullopt;
  return activation ? ops::describe(*activation) == "relu6"
                    : layer.type() == type || layerType(layer) == type;
}

bool isAnyOf(const Node& layer, const std::vector<std::string>& types) {
  return std::any_of(types.begin(), types.end(),
                     [&](const std::string& type) { return hasType(layer, type); });
}

}  // namespace ceras::target
