// Activations, as layers of their own and fused into another layer.
#pragma once

#include <array>

#include "ceras/op.hpp"
#include "ceras/pass.hpp"
#include "kernels/kernels.hpp"

namespace ceras::ops {

using kernels::Activation;

/// One row of the table that ties an activation's name, its ONNX operator and its kernel.
struct ActivationInfo {
  struct Parameter {
    std::string_view name;
    float fallback = 0;
  };
  Activation::Kind kind;
  /// As in Ceras JSON.
  std::string_view name;
  std::string_view op;
  int since;
  /// The names and defaults of Activation::alpha and Activation::beta; unnamed if unused.
  std::array<Parameter, 2> parameters;

  Activation withDefaults() const { return {kind, parameters[0].fallback, parameters[1].fallback}; }
};

/// Where two rows share a kind, the first is the general one.
std::span<const ActivationInfo> activationTable();
/// The row whose defaults are these parameters, or else the general row for the kind.
const ActivationInfo& infoOf(const Activation& activation);
/// Such as "relu" or "leaky_relu(0.1)".
std::string describe(const Activation& activation);

/// What `node` computes, if it is an activation with constant parameters.
std::optional<Activation> activationOf(const Node& node);
/// The ONNX attributes of the activation's operator. Clip's bounds are among them.
Attrs attrsOf(const Activation& activation);
Patch::Ref addActivation(Patch& patch, const Activation& activation, Patch::Ref x,
                         std::string name);

/// `specs`, and those of a fused activation.
std::vector<AttrSpec> withFusedActivation(std::vector<AttrSpec> specs);
bool canFuseActivation(const OpDef& op);
/// Of kind None if there is none.
Activation fusedActivation(const Attrs& attrs);
inline Activation fusedActivation(const Node& node) {
  return node.op() ? fusedActivation(node.attrs()) : Activation();
}
inline bool hasFusedActivation(const Node& node) {
  return fusedActivation(node).kind != Activation::None;
}
void setFusedActivation(Attrs& attrs, const Activation& activation);
/// Bounds that `value` keeps to because a Relu or a Clip ends the layer that computes it.
std::pair<float, float> boundsOf(const Value& value);
/// Makes the fused activation of `node` a layer of its own.
Patch unfuseActivation(const Node& node);

}  // namespace ceras::ops
