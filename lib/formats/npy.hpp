#pragma once

#include "formats/safetensors.hpp"

namespace ceras {

/// The arrays of a NumPy .npz file, or the one of an .npy file under an empty name. Nothing is
/// ever unpickled. An array that does not hold real numbers is left out; it is an error if it is
/// `needed`, or if no array is left.
NamedTensors readArrays(const std::shared_ptr<const InputFile>& file,
                        const std::vector<std::string>& needed);
inline NamedTensors readArrays(const std::shared_ptr<const InputFile>& file) {
  return readArrays(file, {});
}

/// NumPy has no bfloat16, so that becomes float32.
std::string npyBytes(const Tensor& array);
std::string npzBytes(const NamedTensors& arrays);

}  // namespace ceras
