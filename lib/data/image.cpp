#include "data/image.hpp"

#include <algorithm>
#include <memory>

#include <libexif/exif-data.h>
#include <spng.h>

#include "support/text.hpp"

namespace ceras::data {
namespace {

/// EXIF's number for how the image has to be turned. `bytes` is a JPEG file or an EXIF block.
int orientationIn(std::string_view bytes) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  return entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
             ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get()))
             : 1;
}

Image upright(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool transposed = orientation >= 5;
  const bool fromRight = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool fromBelow =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image(transposed ? stored.height : stored.width, transposed ? stored.width : stored.height);
  for (int64_t y = 0; y < stored.height; ++y) {
    for (int64_t x = 0; x < stored.width; ++x) {
      std::copy_n(
          stored.at(fromRight ? stored.width - 1 - x : x, fromBelow ? stored.height - 1 - y : y),
          Image::kPixelBytes, transposed ? image.at(y, x) : image.at(x, y));
    }
  }
  return image;
}

Image decodePng(std::string_view bytes) {
  const std::unique_ptr<spng_ctx, void (*)(spng_ctx*)> png(spng_ctx_new(0), spng_ctx_free);
  const auto check = [](int status) {
    if (status != 0) fail("the PNG file is damaged: {}", spng_strerror(status));
  };
  check(spng_set_png_buffer(png.get(), bytes.data(), bytes.size()));
  spng_ihdr header{};
  check(spng_get_ihdr(png.get(), &header));
  Image image(header.width, header.height);
  check(spng_decode_image(png.get(), image.pixels.data(), image.pixels.size(), SPNG_FMT_RGBA8, 0));
  for (size_t i = Image::kPixelBytes - 1; i < image.pixels.size(); i += Image::kPixelBytes)
    image.pixels[i] = UINT8_MAX;
  spng_exif exif{};
  if (spng_get_exif(png.get(), &exif) != 0) return image;
  return upright(std::move(image),
                 orientationIn(std::string("Exif\0\0", 6).append(exif.data, exif.length)));
}

}  // namespace

Image::Image(int64_t columns, int64_t rows) : width(columns), height(rows) {
  if (width > kMostPixels / std::max<int64_t>(height, 1)) {
    fail("the image has {}x{} pixels, and the limit is {}", width, height, withCommas(kMostPixels));
  }
  pixels.resize(width * height * kPixelBytes);
}

Image decodeImage(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return decodePng(bytes);
  if (bytes.starts_with("\xFF\xD8")) return upright(decodeJpeg(bytes), orientationIn(bytes));
  fail("{}", bytes.empty() ? "the file is empty" : "it is neither a JPEG nor a PNG image");
}

}  // namespace ceras::data
