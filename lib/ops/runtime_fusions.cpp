// The layers that ONNX Runtime's optimizer fuses on a CPU. They only expand, since a model is read
// with their parts in their place.
#include "ceras/pass.hpp"
#include "ops/activation.hpp"
#include "ops/common.hpp"
#include "ops/quantized.hpp"

namespace ceras::ops {
namespace {

/// FusedConv lists the parameters, and FusedGemm names them. Nothing for an unknown function.
std::optional<Activation> activationIn(const Attrs& attrs) {
  for (const ActivationInfo& info : activationTable()) {
    if (info.op != attrs.text("activation")) continue;
    std::vector<float> values;
    if (const Attribute* list = attrs.find("activation_params"))
      values = std::get<std::vector<float>>(list->value);
    for (size_t i = values.size(); i < info.parameters.size(); ++i) {
      const std::string name = fmt::format("activation_{}", info.parameters.at(i).name);
      values.push_back(attrs.has(name) ? attrs.real(name) : info.parameters.at(i).fallback);
    }
    return Activation{info.kind, values[0], values[1]};
  }
  return std::nullopt;
}

/// activation(standard(x, weight, bias) + z)
OpDef defineFused(const OpDef& standard, std::vector<AttrSpec> specs) {
  specs.push_back(requiredAttr("activation", std::string()));
  std::vector<std::string> copied;
  for (const AttrSpec& spec : standard.attrs) {
    if (spec.since == kCerasOnly) continue;
    specs.push_back(optionalAttr(spec.name, spec.value));
    copied.push_back(spec.name);
  }
  return {
      .name = "Fused" + standard.name,
      .domain = std::string(kRuntimeDomain),
      .operands = {operand("x"), operand("weight"), optionalOperand("bias"), optionalOperand("z")},
      .attrs = std::move(specs),
      .accepts = [](const Attrs& attrs) { return attrs.has("activation") && activationIn(attrs); },
      .infer = [](const OpCall& call) { return Types{{call.type(0).dtype}}; },
      .expand =
          [type = standard.name, copied](const Node& node) {
            Attrs attrs;
            for (const std::string& name : copied) {
              if (const Attribute* own = node.attrs().find(name)) attrs.set(*own);
            }
            Patch patch;
            Patch::Ref y =
                patch.add(type, {node.input(0), node.input(1), node.input(2)}, attrs, node.name());
            if (node.input(3)) y = patch.add("Add", {y, node.input(3)});
            return patch.replace(node.output(),
                                 addActivation(patch, *activationIn(node.attrs()), y, {}));
          }};
}

/// x * sigmoid(alpha * x), which is what it makes of a Swish.
Patch expandQuickGelu(const Node& node) {
  Patch patch;
  const Value* x = node.input(0);
  Patch::Ref scaled = x;
  if (const float alpha = node.attrs().real("alpha"); alpha != 1)
    scaled = patch.add("Mul", {x, patch.constant(Tensor::scalar(x->type().dtype, alpha))});
  return patch.replace(node.output(),
                       patch.add("Mul", {x, patch.add("Sigmoid", {scaled})}, {}, node.name()));
}

}  // namespace

void addRuntimeFusions(OpRegistry& registry) {
  registry.add(defineFused(*registry.find("Conv", kFirstOpset),
                           {optionalAttr("activation_params", std::vector<float>())}));
  registry.add(
      defineFused(*registry.find("Gemm", kFirstOpset),
                  {optionalAttr("activation_alpha", 0.0F), optionalAttr("activation_beta", 0.0F),
                   optionalAttr("activation_gamma", 0.0F)}));
  constexpr float kLikeGelu = 1.702F;  // ONNX Runtime's default.
  registry.add({.name = "QuickGelu",
                .domain = std::string(kRuntimeDomain),
                .operands = {operand("x")},
                .attrs = {floatAttr("alpha", kLikeGelu)},
                .infer = likeFirstOperand,
                .expand = expandQuickGelu});
}

}  // namespace ceras::ops
