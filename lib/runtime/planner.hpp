// From a model to a plan.
#pragma once

#include <unordered_map>

#include "ceras/error.hpp"
#include "ir/model.hpp"
#include "plan/builder.hpp"

namespace ceras {

/// Sizes, or which layers may run, depend on the values of an input.
class DynamicShape : public Error {
 public:
  using Error::Error;
};

/// Where a layer runs.
struct Assignment {
  /// As plan::Layer::unit.
  std::string unit;
  /// The first layer of its chain, if that is a plan::Circuit.
  std::string leader;
  /// What the driver knows it as. The tiles of a layer all have its name.
  std::string layer;
  /// For a leader, and for a layer that cuts a tile out for one.
  plan::Circuit::Call call;
};

struct PlanOptions {
  plan::BuildOptions build{.winograd = true, .onCpu = true};
  /// Operators that have a shader use it.
  bool shaders = false;
  /// Every layer keeps its result, although a table could be applied as that is computed.
  bool keepsResults = false;
  /// A plan::Circuit has steps that compute the same.
  bool standIns = true;
  /// By the name of the layer.
  std::unordered_map<std::string, Assignment> assignments;
};

/// `inputs` has a static type for each input of the graph, or none for one that keeps its
/// fallback. Consumes the model, so that a weight is freed once it is packed. Throws Unsupported
/// for a layer with no kernel, and DynamicShape.
plan::Plan makePlan(Model model, const std::vector<std::optional<TensorType>>& inputs,
                    const PlanOptions& options = {});

/// None for a null tensor.
std::vector<std::optional<TensorType>> typesOf(const Tensors& inputs);

}  // namespace ceras
