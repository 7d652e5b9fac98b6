#include "data/image.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "data/decoders/decoders.hpp"
#include "data/orientation.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

using namespace std::string_view_literals;

struct ImageFormat {
  /// How such a file begins. A '?' stands for any byte, and a space for any white space.
  std::string_view magic;
  /// Null for a format that is recognized but not read.
  StoredImage (*decode)(std::string_view bytes);
};

constexpr std::array<ImageFormat, 13> kFormats{{
    {"\xFF\xD8", decodeJpeg},
    {"\x89PNG", decodePng},
    {"RIFF????WEBP", decodeWebp},
    {"BM?????????????\0\0\0"sv, decodeBmp},
    {"P5 ", decodePpm},
    {"P6 ", decodePpm},
    {"P2 ", nullptr},
    {"P3 ", nullptr},
    {"GIF8?a", nullptr},
    {"II*\0"sv, nullptr},
    {"MM\0*"sv, nullptr},
    {"????ftypavif", nullptr},
    {"????ftyphei", nullptr},
}};

const ImageFormat* formatOf(std::string_view bytes) {
  const auto format = std::ranges::find_if(kFormats, [&](const ImageFormat& candidate) {
    return std::ranges::equal(
        candidate.magic, bytes.substr(0, candidate.magic.size()), [](char want, char got) {
          return want == '?' ||
                 want == (std::isspace(static_cast<unsigned char>(got)) != 0 ? ' ' : got);
        });
  });
  return format == kFormats.end() ? nullptr : format;
}

}  // namespace

Tensor allocateImage(DType dtype, int64_t width, int64_t height) {
  if (width < 1 || height < 1) fail("the image has no pixels");
  if (width > kMostPixels / height)
    fail("the image has {}x{} pixels, and the limit is {}", width, height, withCommas(kMostPixels));
  return Tensor::allocate(dtype, {height, width, kColours});
}

Content contentOf(std::string_view head) {
  const ImageFormat* format = formatOf(head);
  return !format ? Content::Unknown : format->decode ? Content::ReadableImage : Content::OtherImage;
}

Tensor decodeImage(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty");
  if (contentOf(bytes) != Content::ReadableImage) fail("it is not a {} image", kImageFormats);
  const StoredImage stored = formatOf(bytes)->decode(bytes);
  return upright(stored.pixels, orientationIn(stored.exif, stored.xmp));
}

}  // namespace ceras::data
