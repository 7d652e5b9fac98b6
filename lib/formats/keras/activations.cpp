// Activations: by name, as layers, and as operations.
#include "formats/keras/translate.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

Attrs alphaOf(double alpha) { return {{"alpha", static_cast<float>(alpha)}}; }

Term softmax(TermBuilder& build, const Term& x, const Ints& logical, bool logarithm = false) {
  Ints axes;
  for (const int64_t axis : logical) axes.push_back(x.axisOf(axis));
  if (axes.size() == 1)
    return build.map(logarithm ? "LogSoftmax" : "Softmax", x, {}, {{"axis", axes[0]}});
  const Value* peak = build.add("ReduceMax", {x.value, build.ints(axes, "axes")});
  const Term power = build.map("Exp", build.map("Sub", x, {peak}));
  return build.map("Div", power, {build.add("ReduceSum", {power.value, build.ints(axes, "axes")})});
}

std::optional<Term> byName(const Call& call, const std::string& name, const Term& x) {
  TermBuilder& build = call.build;
  static const std::map<std::string, std::string> kPlain{{"relu", "Relu"},
                                                         {"sigmoid", "Sigmoid"},
                                                         {"tanh", "Tanh"},
                                                         {"elu", "Elu"},
                                                         {"selu", "Selu"},
                                                         {"celu", "Celu"},
                                                         {"gelu", "Gelu"},
                                                         {"mish", "Mish"},
                                                         {"softplus", "Softplus"},
                                                         {"softsign", "Softsign"},
                                                         {"swish", "Swish"},
                                                         {"silu", "Swish"},
                                                         {"hard_swish", "HardSwish"},
                                                         {"hard_silu", "HardSwish"},
                                                         {"exponential", "Exp"}};
  if (const auto plain = kPlain.find(name); plain != kPlain.end())
    return build.map(plain->second, x);
  if (name == "linear") return x;
  if (name == "relu6") return build.map("Clip", x, {build.scalar(0), build.scalar(6)});
  if (name == "leaky_relu") return build.map("LeakyRelu", x, {}, alphaOf(0.2));
  if (name == "hard_sigmoid")
    return build.map("HardSigmoid", x, {}, alphaOf(call.version.first < 3 ? 0.2 : 1.0 / 6));
  if (name == "softmax" || name == "softmax_v2") return softmax(build, x, {-1});
  if (name == "log_softmax" || name == "log_softmax_v2") return softmax(build, x, {-1}, true);
  return std::nullopt;
}

/// Keras computes clip(x where x > threshold else 0, 0, top) - slope * relu(threshold - x).
Term rectifier(Call& call) {
  TermBuilder& build = call.build;
  const Term& x = call.input();
  const double slope = call.config.real("negative_slope", 0);
  const double threshold = call.config.real("threshold", call.config.real("theta", 0));
  const bool capped = call.config.find("max_value").has_value();
  if (slope != 0 && !capped && threshold == 0) return build.map("LeakyRelu", x, {}, alphaOf(slope));
  Term y = x;
  if (threshold != 0) {
    const Value* above = build.add("Greater", {x.value, build.scalar(threshold)});
    y = x.with(build.add("Where", {above, x.value, build.scalar(0)}));
  }
  if (capped)
    y = build.map("Clip", y, {build.scalar(0), build.scalar(call.config.real("max_value", 0))});
  if (!capped && threshold == 0) y = build.map("Relu", y);
  if (slope == 0) return y;
  const Value* below = build.add("Relu", {build.add("Sub", {build.scalar(threshold), x.value})});
  return build.map("Sub", y, {build.add("Mul", {below, build.scalar(slope)})});
}

Translation gelu(bool approximateByDefault) {
  return [=](Call& call) {
    const std::string form =
        call.config.flag("approximate", approximateByDefault) ? "tanh" : "none";
    return call.build.map("Gelu", call.input(), {}, {{"approximate", form}});
  };
}

/// In Keras an axis of None stands for all of them, and in TensorFlow for the last.
Translation softmaxOver(bool logarithm, bool noneIsAll) {
  return [=](Call& call) {
    const bool all = noneIsAll && call.config.json().find("axis");
    const Ints axes =
        call.config.ints("axis", all ? ops::indexRange(call.input().rank()) : Ints{-1});
    if (logarithm && axes.size() != 1) fail("only one axis is supported");
    return softmax(call.build, call.input(), axes, logarithm);
  };
}

Translation withAlpha(const char* type, double fallback) {
  return [=](Call& call) {
    const double alpha = call.config.real("negative_slope", call.config.real("alpha", fallback));
    return call.build.map(type, call.input(), {}, alphaOf(alpha));
  };
}

}  // namespace

Term Call::activated(const Term& y) const {
  const auto activation = config.find("activation");
  if (!activation || !layer.layers.empty()) return y;
  const std::string full = (activation->isString() ? *activation : activation->at("config")).text();
  const std::string name = full.substr(full.rfind('>') + 1);
  Layer inner = layer;
  inner.weights.clear();
  Call call{build, inner, inner.config, {{y}}, false, version};
  if (const auto custom = callCustom(call, name)) return *custom;
  const std::string module =
      activation->isString() ? "keras" : Config(*activation).text("module", "");
  const bool isKeras = name == full && isKerasModule(module);
  if (isKeras && name == "gelu" && module.starts_with("keras.") &&
      module.find(".ops") != std::string::npos)
    return gelu(true)(call);
  if (const auto known = isKeras ? byName(call, name, y) : std::nullopt) return *known;
  fail(
      "its activation '{}' is not supported; say what it does with --ops, as an operator of that "
      "name",
      name);
}

void addActivations(Translations& table) {
  table["Activation"] = [](Call& call) { return call.activated(call.input()); };
  table["ReLU"] = table["ThresholdedReLU"] = rectifier;
  table["LeakyReLU"] = withAlpha("LeakyRelu", 0.3);
  table["LeakyRelu"] = table["nn.leaky_relu"] = withAlpha("LeakyRelu", 0.2);
  table["ELU"] = table["Elu"] = withAlpha("Elu", 1);
  table["PReLU"] = [](Call& call) {
    return call.build.map("PRelu", call.input(),
                          {call.build.constantFor(call.input(), call.weight(), "alpha")});
  };
  table["Celu"] = withAlpha("Celu", 1);
  table["Softmax"] = softmaxOver(false, true);
  table["LogSoftmax"] = softmaxOver(true, true);
  table["nn.softmax"] = softmaxOver(false, false);
  table["nn.log_softmax"] = softmaxOver(true, false);
  table["Gelu"] = gelu(true);
  table["nn.gelu"] = gelu(false);
  for (const auto& [key, name] : std::map<std::string, std::string>{{"Relu", "relu"},
                                                                    {"Relu6", "relu6"},
                                                                    {"Sigmoid", "sigmoid"},
                                                                    {"Tanh", "tanh"},
                                                                    {"Silu", "silu"},
                                                                    {"HardSilu", "hard_silu"},
                                                                    {"HardSigmoid", "hard_sigmoid"},
                                                                    {"Selu", "selu"},
                                                                    {"Softplus", "softplus"},
                                                                    {"Softsign", "softsign"},
                                                                    {"nn.relu", "relu"},
                                                                    {"nn.elu", "elu"},
                                                                    {"nn.selu", "selu"},
                                                                    {"nn.relu6", "relu6"},
                                                                    {"math.sigmoid", "sigmoid"},
                                                                    {"math.tanh", "tanh"},
                                                                    {"nn.silu", "silu"},
                                                                    {"math.softplus", "softplus"}})
    table[key] = [function = name](Call& call) {
      return byName(call, function, call.input()).value();
    };
}

}  // namespace ceras::keras
