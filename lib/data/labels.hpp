// The class of each sample.
#pragma once

#include "ceras/tensor.hpp"
#include "data/image_folder.hpp"

namespace ceras::data {

/// From whole numbers, or from rows with a one in them. Throws Error for anything else.
Ints labelsIn(const Tensor& array);

/// From a .npy or .npz file, or from text. `images` are the samples' names, if they have any.
Ints readLabels(const std::string& path, const std::vector<std::string>& images);

/// Empty unless there are several sub-folders, and every image lies in one.
Ints labelsBySubFolder(const ImageFolder& folder);

}  // namespace ceras::data
