// The safetensors file beside a Ceras JSON model, and the hash that pairs the two.
#pragma once

#include "formats/encoded_model.hpp"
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

/// Returns the hash.
std::string writeWeightsFile(const NamedTensors& tensors, const ByteSink& write);

/// Where the weights of that hash wait while the file at `path` still serves the old model.
std::string hashedWeightsPath(const std::string& path, const std::string& hash);

/// Whether the JSON text `model` names the file at `path`, which lies beside it.
bool namesWeights(std::string_view model, const std::string& path);
/// Whether it also has that file's hash.
bool isWeightsFileOf(std::string_view model, const std::string& path);

}  // namespace ceras
