// What a writer makes of a model. It names no file and touches none.
#pragma once

#include <functional>

#include "support/output_file.hpp"

namespace ceras {

/// Takes a file's bytes, piece by piece.
using ByteSink = std::function<void(std::string_view)>;

/// How a model refers to the file that has its weights.
struct WeightsReference {
  std::string name;
  /// Empty where the format records none.
  std::string hash;
};

/// Either function may be called more than once.
struct EncodedModel {
  /// Returns the hash. Null if the weights are in the model's own file.
  std::function<std::string(const ByteSink&)> writeWeights;
  std::function<void(OutputFile&, const WeightsReference&)> writeModel;
};

}  // namespace ceras
