// Image files as pixels, as Pillow's exif_transpose and convert("RGB") give them.
#pragma once

#include <string_view>

#include "ceras/tensor.hpp"

namespace ceras::data {

inline constexpr int64_t kMostPixels = 100'000'000;
/// For messages.
inline constexpr std::string_view kImageFormats = "JPEG, PNG, WebP, BMP or binary PPM";
/// So many bytes at the start of a file tell its format.
inline constexpr size_t kImageHeadBytes = 32;

enum class Content { ReadableImage, OtherImage, Unknown };
Content contentOf(std::string_view head);

/// RGB as [height, width, 3], upright and without transparency. It is uint16 if the file has more
/// than 8 bits, and else uint8. Throws Error for a damaged file, or for more than kMostPixels.
Tensor decodeImage(std::string_view bytes);

}  // namespace ceras::data
