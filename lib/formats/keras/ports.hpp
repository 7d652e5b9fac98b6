// The inputs that a model declares.
#pragma once

#include "formats/keras/translate.hpp"

namespace ceras::keras {

struct Port {
  std::string name;
  /// With the batch axis. Null if the model was never built.
  std::optional<Json> shape;
  /// The InputLayer, or else the first layer of a Sequential.
  const Layer* layer = nullptr;

  DType dtype() const;
};

std::vector<Port> portsOf(const Layer& model);

/// What a nested model makes of its arguments: Keras drops or adds a last axis of 1 to reach the
/// rank of each Input, and casts to its dtype.
Terms conformedInputs(const Call& call);

}  // namespace ceras::keras
