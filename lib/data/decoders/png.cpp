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

using Png = std::unique_ptr<spng_ctx, void (*)(spng_ctx*)>;

Png openPng(std::string_view bytes, spng_ihdr& header) {
  constexpr size_t kMostMetadata = size_t{64} << 20U;  // Text is compressed, and could be any size.
  Png png(spng_ctx_new(0), spng_ctx_free);
  checkPng(spng_set_chunk_limits(png.get(), kMostMetadata, kMostMetadata));
  checkPng(spng_set_png_buffer(png.get(), bytes.data(), bytes.size()));
  checkPng(spng_get_ihdr(png.get(), &header));
  return png;
}

}  // namespace

StoredImage decodePng(std::string_view bytes) {
  spng_ihdr header{};
  const Png png = openPng(bytes, header);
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

Tensor decodePngMask(std::string_view bytes) {
  spng_ihdr header{};
  const Png png = openPng(bytes, header);
  const int64_t pixels = allocateImage(DType::UInt8, header.width, header.height).size() / kColours;
  size_t size = 0;
  checkPng(spng_decoded_image_size(png.get(), SPNG_FMT_RAW, &size));
  std::vector<uint8_t> raw(size);
  checkPng(spng_decode_image(png.get(), raw.data(), size, SPNG_FMT_RAW, 0));
  const unsigned bits = header.bit_depth;
  const bool hasColours = (header.color_type & 3U) == SPNG_COLOR_TYPE_TRUECOLOR;
  const size_t samples = (hasColours ? kColours : 1) + ((header.color_type & 4U) != 0 ? 1 : 0);
  const auto sampleAt = [&](size_t pixel, size_t channel) -> unsigned {
    const size_t bit = (pixel % header.width * samples + channel) * bits;
    const uint8_t* at = &raw[pixel / header.width * (size / header.height) + bit / 8];
    return bits == 16 ? at[0] * 256U + at[1] : at[0] >> (8 - bits - bit % 8) & ((1U << bits) - 1);
  };
  Tensor mask = Tensor::allocate(DType::UInt16, {header.height, header.width});
  for (int64_t i = 0; i < pixels; ++i) {
    mask.mutableData<uint16_t>()[i] = sampleAt(i, 0);
    if (hasColours && (sampleAt(i, 1) != sampleAt(i, 0) || sampleAt(i, 2) != sampleAt(i, 0)))
      fail("it has colours, and a mask has the classes' numbers as grey levels or in a palette");
  }
  return mask;
}

std::string encodePng(std::string_view rgb, int64_t width, int64_t height) {
  const Png png(spng_ctx_new(SPNG_CTX_ENCODER), spng_ctx_free);
  std::string file;
  const auto append = [](spng_ctx* /*png*/, void* text, void* bytes, size_t count) {
    static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
    return 0;
  };
  spng_ihdr header{static_cast<uint32_t>(width), static_cast<uint32_t>(height), 8,
                   SPNG_COLOR_TYPE_TRUECOLOR};
  checkPng(spng_set_png_stream(png.get(), append, &file));
  checkPng(spng_set_ihdr(png.get(), &header));
  checkPng(
      spng_encode_image(png.get(), rgb.data(), rgb.size(), SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE));
  return file;
}

}  // namespace ceras::data
