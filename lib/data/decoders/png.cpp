#include <algorithm>
#include <charconv>
#include <sstream>

#include <spng.h>

#include "data/decoders/decoders.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

void checkPng(int status) {
  if (status != 0) fail("the PNG file is damaged: {}", spng_strerror(status));
}

/// ImageMagick and GIMP keep EXIF as text: a name, a length and then lines of hexadecimal digits.
std::string rawProfile(const std::string& text) {
  std::istringstream words(text);
  std::string word;
  words >> word >> word;
  std::string bytes;
  while (words >> word) {
    for (size_t at = 0; at + 2 <= word.size(); at += 2) {
      uint8_t byte = 0;
      std::from_chars(&word[at], &word[at + 2], byte, 16);
      bytes += static_cast<char>(byte);
    }
  }
  return bytes;
}

void readMetadata(spng_ctx* png, StoredImage& image) {
  // Chunks may follow the pixels. If those are damaged, the image is still whole.
  spng_decode_chunks(png);
  uint32_t count = 0;
  spng_get_text(png, nullptr, &count);
  std::vector<spng_text> texts(count);
  if (count > 0) spng_get_text(png, texts.data(), &count);
  for (const spng_text& text : texts) {
    const std::string_view key = text.keyword;
    if (key == "Raw profile type exif" || key == "Raw profile type APP1")
      image.exif = rawProfile(text.text);
    if (key == "XML:com.adobe.xmp") image.xmp = text.text;
  }
  if (spng_exif exif{}; spng_get_exif(png, &exif) == 0) image.exif.assign(exif.data, exif.length);
}

}  // namespace

StoredImage decodePng(std::string_view bytes) {
  constexpr size_t kMostMetadata = size_t{64} << 20U;  // Text is compressed, and could be any size.
  const std::unique_ptr<spng_ctx, void (*)(spng_ctx*)> png(spng_ctx_new(0), spng_ctx_free);
  checkPng(spng_set_chunk_limits(png.get(), kMostMetadata, kMostMetadata));
  checkPng(spng_set_png_buffer(png.get(), bytes.data(), bytes.size()));
  spng_ihdr header{};
  checkPng(spng_get_ihdr(png.get(), &header));
  const bool deep = header.bit_depth == 16;
  StoredImage image{
      allocateImage(deep ? DType::UInt16 : DType::UInt8, header.width, header.height)};
  if (deep) {  // The library gives 16 bits only with alpha.
    std::vector<uint16_t> rgba(image.pixels.size() / kColours * 4);
    checkPng(spng_decode_image(png.get(), rgba.data(), 2 * rgba.size(), SPNG_FMT_RGBA16, 0));
    for (size_t i = 0; i < rgba.size() / 4; ++i)
      std::copy_n(&rgba[4 * i], kColours, image.pixels.mutableData<uint16_t>() + kColours * i);
  } else {
    checkPng(spng_decode_image(png.get(), image.pixels.mutableData<uint8_t>(), image.pixels.size(),
                               SPNG_FMT_RGB8, 0));
  }
  readMetadata(png.get(), image);
  return image;
}

}  // namespace ceras::data
