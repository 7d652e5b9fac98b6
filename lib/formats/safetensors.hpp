// The safetensors format: a little-endian u64, a JSON header of that length, then the bytes.
#pragma once

#include <functional>
#include <map>

#include "ceras/tensor.hpp"
#include "support/files.hpp"

namespace ceras {

using NamedTensors = std::map<std::string, Tensor>;

/// The header's one key that is not a tensor.
inline constexpr std::string_view kSafetensorsMetadata = "__metadata__";

bool fitsSafetensors(DType dtype);
/// The tensors are views of the file.
NamedTensors readSafetensors(const std::shared_ptr<const InputFile>& file);
/// Hands the file's bytes to `write`, piece by piece.
void writeSafetensors(const NamedTensors& tensors,
                      const std::function<void(std::string_view)>& write);

}  // namespace ceras
