#include "data/orientation.hpp"

#include <cstring>
#include <optional>

#include <libexif/exif-data.h>

#include "data/decoders/decoders.hpp"

namespace ceras::data {
namespace {

std::optional<int> exifOrientation(std::string_view block) {
  const std::string bytes =
      std::string(block.starts_with(kExifHeader) ? "" : kExifHeader).append(block);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return std::nullopt;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

/// XMP has it as an attribute or as an element.
int xmpOrientation(std::string_view xmp) {
  for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t at = xmp.find(key);
    if (at != std::string::npos && at + key.size() < xmp.size()) return xmp[at + key.size()] - '0';
  }
  return 1;
}

template <class T>
void turn(const Tensor& stored, int orientation, Tensor& image) {
  // A strip of so many stored rows stays in the cache while it becomes columns.
  constexpr int64_t kStrip = 64;
  const int64_t height = stored.shape()[0];
  const int64_t width = stored.shape()[1];
  const bool transposed = orientation >= 5;
  const bool fromRight = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool fromBelow =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const T* from = stored.data<T>();
  T* to = image.mutableData<T>();
  for (int64_t top = 0; top < height; top += kStrip) {
    for (int64_t x = 0; x < width; ++x) {
      for (int64_t y = top; y < std::min(top + kStrip, height); ++y) {
        const int64_t source =
            (fromBelow ? height - 1 - y : y) * width + (fromRight ? width - 1 - x : x);
        std::memcpy(to + (transposed ? x * height + y : y * width + x) * kColours,
                    from + source * kColours, kColours * sizeof(T));
      }
    }
  }
}

}  // namespace

int orientationIn(std::string_view exif, std::string_view xmp) {
  return exifOrientation(exif).value_or(xmpOrientation(xmp));
}

Tensor upright(const Tensor& stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  Ints shape = stored.shape();
  if (orientation >= 5) std::swap(shape[0], shape[1]);
  Tensor image = Tensor::allocate(stored.dtype(), shape);
  (stored.dtype() == DType::UInt16 ? turn<uint16_t> : turn<uint8_t>)(stored, orientation, image);
  return image;
}

}  // namespace ceras::data
