// The safetensors file beside a Ceras JSON model, and the hash that pairs the two.
#pragma once

#include "formats/safetensors.hpp"

namespace ceras {

struct WeightsFile {
  std::string path;
  NamedTensors tensors;
};

/// Opens the file `name` beside the model. If `hash` is given and that file has another, looks
/// for the one that an interrupted save left behind.
WeightsFile openWeights(const std::string& modelPath, const std::string& name,
                        const std::string& hash);

/// Replaces a model and its weights so that a kill at any point leaves a pair that opens.
/// `modelText` is given the weights' hash.
void saveWithWeights(const std::string& modelPath, const WeightsFile& weights,
                     const std::function<std::string(const std::string&)>& modelText, bool durable);

}  // namespace ceras
