#include "ops/activation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr const char* kFusedName = "activation";
constexpr const char* kFusedParameters = "activation_parameters";

constexpr std::array<ActivationInfo, 17> kActivations = {{
    {Activation::Relu, "relu", "Relu", kFirstOpset},
    {Activation::Clip, "clip", "Clip", kFirstOpset, {{{"min", -kInfinity}, {"max", kInfinity}}}},
    {Activation::Clip, "relu6", "Clip", kFirstOpset, {{{"min", 0}, {"max", 6}}}},
    {Activation::LeakyRelu, "leaky_relu", "LeakyRelu", kFirstOpset, {{{"alpha", 0.01F}}}},
    {Activation::Sigmoid, "sigmoid", "Sigmoid", kFirstOpset},
    {Activation::Tanh, "tanh", "Tanh", kFirstOpset},
    {Activation::Swish, "swish", "Swish", 24, {{{"alpha", 1}}}},
    {Activation::HardSwish, "hard_swish", "HardSwish", 14},
    {Activation::HardSigmoid,
     "hard_sigmoid",
     "HardSigmoid",
     kFirstOpset,
     {{{"alpha", 0.2F}, {"beta", 0.5F}}}},
    {Activation::Gelu, "gelu", "Gelu", 20},
    {Activation::GeluTanh, "gelu_tanh", "Gelu", 20},
    {Activation::Elu, "elu", "Elu", kFirstOpset, {{{"alpha", 1}}}},
    {Activation::Selu,
     "selu",
     "Selu",
     kFirstOpset,
     {{{"alpha", 1.67326319F}, {"gamma", 1.05070102F}}}},
    {Activation::Celu, "celu", "Celu", 12, {{{"alpha", 1}}}},
    {Activation::Softplus, "softplus", "Softplus", kFirstOpset},
    {Activation::Softsign, "softsign", "Softsign", kFirstOpset},
    {Activation::Mish, "mish", "Mish", 18},
}};

/// For every activation but Clip, whose bounds are operands.
Activation activationFrom(const ActivationInfo& info, const Attrs& attrs) {
  Activation activation = info.withDefaults();
  if (!info.parameters[0].name.empty()) activation.alpha = attrs.real(info.parameters[0].name);
  if (!info.parameters[1].name.empty()) activation.beta = attrs.real(info.parameters[1].name);
  if (info.kind == Activation::Gelu && attrs.text("approximate") == "tanh")
    activation.kind = Activation::GeluTanh;
  return activation;
}

/// Spells an activation that the model's opset lacks, as exporters do and runtimes recognize.
Patch spellOut(const Node& node) {
  const Activation activation = *activationOf(node);
  const Patch::Ref x = node.input(0);
  const DType dtype = node.input(0)->type().dtype;
  Patch patch;
  const auto step = [&](const std::string& type, Patch::Refs inputs, Attrs attrs = {}) {
    return patch.add(type, std::move(inputs), std::move(attrs));
  };
  const auto number = [&](double value) {
    if (!isFloat(dtype)) fail("the element type of its input is unknown");
    return patch.constant(Tensor::scalar(dtype, value));
  };
  Patch::Refs factors{x, {}};
  if (activation.kind == Activation::Swish) {
    const bool plain = activation.alpha == 1;
    factors[1] = step("Sigmoid", {plain ? x : step("Mul", {x, number(activation.alpha)})});
  } else if (activation.kind == Activation::HardSwish) {
    factors[1] = step("HardSigmoid", {x}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
  } else if (activation.kind == Activation::Mish) {
    factors[1] = step("Tanh", {step("Softplus", {x})});
  } else {
    Patch::Ref curve;
    if (activation.kind == Activation::Gelu) {
      curve = step("Erf", {step("Div", {x, number(std::numbers::sqrt2)})});
    } else {
      const Patch::Ref cube = step("Mul", {step("Pow", {x, number(3)}), number(0.044715)});
      const double factor = std::sqrt(2 / std::numbers::pi);
      curve = step("Tanh", {step("Mul", {step("Add", {x, cube}), number(factor)})});
    }
    factors = {step("Mul", {x, step("Add", {curve, number(1)})}), number(0.5)};
  }
  patch.replace(node.output(), patch.add("Mul", factors, {}, node.name()));
  return patch;
}

Arrays lowerClip(const CallSite& site) {
  const DType dtype = site.build.exactType(site.results[0].dtype);
  Array y = site.operand(0, dtype);
  Activation clip{Activation::Clip, -kInfinity, kInfinity};
  const Array low = site.operand(1, dtype);
  const Array high = site.operand(2, dtype);
  if (dtype == DType::Float32 && low.isConstant() && high.isConstant()) {
    if (low) clip.alpha = site.build.tensor(low).values<float>().at(0);
    if (high) clip.beta = site.build.tensor(high).values<float>().at(0);
    return site.finish(site.build.activate(y, clip));
  }
  if (low) y = site.build.binary(kernels::Binary::Max, y, site.build.reshape(low, {}));
  if (high) y = site.build.binary(kernels::Binary::Min, y, site.build.reshape(high, {}));
  return site.finish(y);
}

OpDef defineActivation(const ActivationInfo& info) {
  OpDef op{.name = std::string(info.op),
           .since = info.since,
           .operands = {operand("x")},
           .traits = OpDef::Elementwise | OpDef::Transcendental,
           .infer = likeFirstOperand};
  if (info.kind == Activation::Relu || info.kind == Activation::LeakyRelu)
    op.traits |= OpDef::Homogeneous;
  for (const auto& parameter : info.parameters) {
    if (!parameter.name.empty())
      op.attrs.push_back(floatAttr(std::string(parameter.name), parameter.fallback));
  }
  if (info.kind == Activation::Gelu) {
    op.attrs.push_back(textAttr("approximate", "none"));
    op.accepts = [](const Attrs& attrs) {
      return attrs.text("approximate") == "none" || attrs.text("approximate") == "tanh";
    };
  }
  if (info.since > kFirstOpset && info.kind != Activation::Celu) op.expand = spellOut;
  op.run = Lowered{[&info](const CallSite& site) {
    return site.finish(site.build.activate(site.floats(0), activationFrom(info, site.call.attrs)));
  }};
  return op;
}

}  // namespace

std::span<const ActivationInfo> activationTable() { return kActivations; }

const ActivationInfo& infoOf(const Activation& activation) {
  const ActivationInfo* general = nullptr;
  for (const ActivationInfo& info : kActivations) {
    if (info.kind != activation.kind) continue;
    const Activation defaults = info.withDefaults();
    if (defaults.alpha == activation.alpha && defaults.beta == activation.beta) return info;
    if (!general) general = &info;
  }
  if (!general) fail<std::logic_error>("there is no activation to describe");
  return *general;
}

std::string describe(const Activation& activation) {
  const ActivationInfo& info = infoOf(activation);
  const Activation defaults = info.withDefaults();
  if (defaults.alpha == activation.alpha && defaults.beta == activation.beta)
    return std::string(info.name);
  if (info.parameters[1].name.empty())
    return fmt::format("{}({:.4g})", info.name, activation.alpha);
  return fmt::format("{}({:.4g}, {:.4g})", info.name, activation.alpha, activation.beta);
}

std::optional<Activation> activationOf(const Node& node) {
  const auto* info = std::find_if(kActivations.begin(), kActivations.end(),
                                  [&](const ActivationInfo& row) { return node.is(row.op); });
  if (info == kActivations.end()) return std::nullopt;
  if (info->kind != Activation::Clip) return activationFrom(*info, node.attrs());

  Activation clip = info->withDefaults();
  for (const size_t index : {1, 2}) {
    const Value* bound = node.input(index);
    if (!bound) continue;
    if (!bound->constant() || !isFloat(bound->type().dtype)) return std::nullopt;
    const double exact = bound->constant().values<double>().at(0);
    const float narrow = bound->constant().values<float>().at(0);
    if (narrow != exact) return std::nullopt;
    (index == 1 ? clip.alpha : clip.beta) = narrow;
  }
  return clip;
}

Attrs attrsOf(const Activation& activation) {
  Attrs attrs;
  const ActivationInfo& info = infoOf(activation);
  for (const size_t index : {0, 1}) {
    const float value = index == 0 ? activation.alpha : activation.beta;
    const bool unbounded =
        info.kind == Activation::Clip && value == (index == 0 ? -kInfinity : kInfinity);
    if (!info.parameters[index].name.empty() && !unbounded)
      attrs.set(std::string(info.parameters[index].name), value);
  }
  if (activation.kind == Activation::GeluTanh) attrs.set("approximate", "tanh");
  return attrs;
}

Patch::Ref addActivation(Patch& patch, const Activation& activation, Patch::Ref x,
                         std::string name) {
  return patch.add(std::string(infoOf(activation).op), {x}, attrsOf(activation), std::move(name));
}

std::vector<AttrSpec> withFusedActivation(std::vector<AttrSpec> specs) {
  specs.push_back(optionalAttr(kFusedName, std::string(), kCerasOnly));
  specs.push_back(optionalAttr(kFusedParameters, std::vector<float>(), kCerasOnly));
  return specs;
}

bool canFuseActivation(const OpDef& op) {
  return std::any_of(op.attrs.begin(), op.attrs.end(), [](const AttrSpec& spec) {
    return spec.name == kFusedName && spec.since == kCerasOnly;
  });
}

Activation fusedActivation(const Attrs& attrs) {
  if (!attrs.has(kFusedParameters)) return {};
  const std::vector<float>& parameters = attrs.reals(kFusedParameters);
  for (const ActivationInfo& info : kActivations) {
    if (info.name == attrs.text(kFusedName) && parameters.size() == 2)
      return {info.kind, parameters[0], parameters[1]};
  }
  fail("unknown activation '{}'", attrs.text(kFusedName));
}

void setFusedActivation(Attrs& attrs, const Activation& activation) {
  attrs.erase(kFusedName);
  attrs.erase(kFusedParameters);
  if (activation.kind == Activation::None) return;
  attrs.set(kFusedName, std::string(infoOf(activation).name));
  attrs.set(kFusedParameters, std::vector<float>{activation.alpha, activation.beta});
}

std::pair<float, float> boundsOf(const Value& value) {
  const Node* layer = value.producer();
  const Activation last =
      layer ? activationOf(*layer).value_or(fusedActivation(*layer)) : Activation();
  if (last.kind == Activation::Clip) return {std::min(last.alpha, last.beta), last.beta};
  return {last.kind == Activation::Relu ? 0 : -kInfinity, kInfinity};
}

Patch unfuseActivation(const Node& node) {
  const Activation activation = fusedActivation(node);
  Attrs attrs = node.attrs();
  setFusedActivation(attrs, {});
  Patch patch;
  const Patch::Ref linear =
      patch.add(node.op()->key(), {node.inputs().begin(), node.inputs().end()}, attrs, node.name());
  patch.replace(node.output(), addActivation(patch, activation, linear, {}));
  return patch;
}

void addActivations(OpRegistry& registry) {
  for (const ActivationInfo& info : kActivations) {
    if (info.kind != Activation::Clip && info.kind != Activation::GeluTanh)
      registry.add(defineActivation(info));
  }
  registry.add(
      {.name = "Clip",
       .operands = {operand("x"), onceAttribute(11, optionalOperand("min", OperandSpec::Scalar)),
                    onceAttribute(11, optionalOperand("max", OperandSpec::Scalar))},
       .traits = OpDef::Elementwise,
       .infer = likeFirstOperand,
       .run = Lowered{lowerClip}});
}

}  // namespace ceras::ops
