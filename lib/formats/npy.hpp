#pragma once

#include "formats/safetensors.hpp"

namespace ceras {

/// The arrays of a NumPy .npz file, or the one of an .npy file under an empty name. Nothing is
/// ever unpickled.
NamedTensors readArrays(const std::shared_ptr<const InputFile>& file);

/// NumPy has no bfloat16, so that becomes float32.
std::string npyBytes(const Tensor& array);
std::string npzBytes(const NamedTensors& arrays);

}  // namespace ceras
