// How the layers of a functional model refer to each other, in the spellings of Keras 2 and 3.
#pragma once

#include "formats/keras/layer.hpp"

namespace ceras::keras {

/// One result of one call of a layer, or else a constant.
struct Reference {
  std::string layer;
  int64_t call = 0;
  int64_t result = 0;
  Tensor constant;
  /// Its key, if it stands in a dictionary.
  std::string key;
};

/// One entry of `inbound_nodes`.
struct Inbound {
  /// Throws Error for keyword arguments that change what the layer does.
  Inbound(const Json& node, const Layer& layer);

  /// Flattened as Keras does it, dictionaries by their sorted keys.
  std::vector<Reference> arguments;
  bool listed = false;
  /// The keyword arguments of a TensorFlow function; null for a layer.
  std::optional<Json> settings;
  /// What stands between the brackets of x[...].
  std::optional<Json> index;
  /// Its argument `training`.
  std::optional<bool> trains;
};

/// Of `input_layers` or `output_layers`.
std::vector<Reference> referencesIn(const Json& ports);

}  // namespace ceras::keras
