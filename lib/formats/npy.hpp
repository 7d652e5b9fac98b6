#pragma once

#include "formats/safetensors.hpp"
#include "support/spool.hpp"

namespace ceras {

/// An array in a file, of which parts can be read without the rest taking memory.
struct StoredArray {
  Tensor all;
  /// Null if `all` is in memory.
  std::shared_ptr<const InputFile> file;

  /// A copy of `count` consecutive elements.
  Tensor read(int64_t first, int64_t count) const;
};
using StoredArrays = std::map<std::string, StoredArray>;

/// The arrays of a NumPy .npz file, or the one of an .npy file under an empty name. Nothing is
/// ever unpickled. An array that does not hold real numbers is left out; it is an error if it is
/// `needed`, or if no array is left.
StoredArrays readArrays(const std::shared_ptr<const InputFile>& file,
                        const std::vector<std::string>& needed = {});

/// NumPy has no bfloat16, so that becomes float32.
std::string npyBytes(const Tensor& array);

/// Of two arrays joined along their first axis, which a scalar gains. Throws Error if they differ
/// in another.
TensorType joinedType(TensorType first, TensorType second);

/// A .npy file in the making, which grows along its first axis and takes no memory.
class GrowingArray {
 public:
  void append(const Tensor& part);
  const Spool& finish();

 private:
  TensorType type_;
  Spool spool_;
};

}  // namespace ceras
