// One function for each image format, which hands the file to that format's library.
#pragma once

#include <string>
#include <string_view>

#include "ceras/tensor.hpp"

namespace ceras::data {

inline constexpr int64_t kColours = 3;
/// What stands before the EXIF block of a JPEG file, and sometimes before those of others.
inline constexpr std::string_view kExifHeader{"Exif\0\0", 6};

/// An image before it is turned upright.
struct StoredImage {
  Tensor pixels;
  /// Empty if the file has none.
  std::string exif;
  std::string xmp;
};

/// [height, width, kColours]. Throws Error for more than kMostPixels.
Tensor allocateImage(DType dtype, int64_t width, int64_t height);

StoredImage decodeJpeg(std::string_view bytes);
StoredImage decodePng(std::string_view bytes);
StoredImage decodeWebp(std::string_view bytes);
StoredImage decodeBmp(std::string_view bytes);
/// Also the grey kind, PGM.
StoredImage decodePpm(std::string_view bytes);

/// The grey levels or the palette's indices, as uint16[height, width]. Throws Error for colours.
Tensor decodePngMask(std::string_view bytes);
std::string encodePng(std::string_view rgb, int64_t width, int64_t height);

}  // namespace ceras::data
