// The class of each sample.
#pragma once

#include "ceras/tensor.hpp"
#include "data/image_folder.hpp"

namespace ceras::data {

struct Labels {
  /// Counted from 0. Empty if there are no labels.
  Ints classes;
  /// If sub-folders or words name the classes: how many there are. Their sorted order numbers
  /// them, which is right only if none of the model's classes is missing.
  size_t names = 0;
  /// Of a table's names, the likeliest to be misspelled, such as "'Cat' on line 7".
  std::string rarest;
};

/// From whole numbers, or from rows with a one in them. Throws Error for anything else.
Labels labelsIn(const Tensor& array);

/// From a .npy or .npz file, or from a table. `folder` is null if the samples are an array's rows.
Labels readLabels(const std::string& path, size_t samples, const ImageFolder* folder);

/// None unless there are several sub-folders. Throws Error if an image lies beside them.
Labels labelsBySubFolder(const ImageFolder& folder);

inline bool isClass(double number) {
  return number >= 0 && number < 0x1p31 && number == static_cast<int32_t>(number);
}

}  // namespace ceras::data
