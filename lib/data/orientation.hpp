// A camera stores rows as its sensor has them, and notes how it was held.
#pragma once

#include <string_view>

#include "ceras/tensor.hpp"

namespace ceras::data {

/// TIFF's number for how the image has to be turned, where 1 is upright. XMP counts only if EXIF
/// says nothing. Either may be empty.
int orientationIn(std::string_view exif, std::string_view xmp);

/// `stored` is [height, width, 3].
Tensor upright(const Tensor& stored, int orientation);

}  // namespace ceras::data
