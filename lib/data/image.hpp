// JPEG and PNG files as pixels, as Pillow's exif_transpose and convert("RGB") give them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ceras::data {

inline constexpr int64_t kMostPixels = 100'000'000;

/// Rows of pixels: red, green, blue and a byte that is always 255.
struct Image {
  static constexpr int kPixelBytes = 4;

  /// Black. Throws Error for more than kMostPixels.
  Image(int64_t columns, int64_t rows);

  uint8_t* at(int64_t x, int64_t y) { return &pixels[(y * width + x) * kPixelBytes]; }
  const uint8_t* at(int64_t x, int64_t y) const { return &pixels[(y * width + x) * kPixelBytes]; }

  int64_t width;
  int64_t height;
  std::vector<uint8_t> pixels;
};

/// Recognizes the format by content, turns the image upright and ignores transparency. Throws
/// Error for a damaged file.
Image decodeImage(std::string_view bytes);
/// As it is stored.
Image decodeJpeg(std::string_view bytes);

}  // namespace ceras::data
