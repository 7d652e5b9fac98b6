#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "data/image.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = stop;
    errors_.emit_message = onMessage;
    jpeg_.client_data = this;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  Image read(std::string_view bytes) {
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_read_header(&jpeg_, TRUE);
    });
    Image image(jpeg_.image_width, jpeg_.image_height);
    const bool inks = jpeg_.out_color_space == JCS_CMYK;
    if (!inks) jpeg_.out_color_space = JCS_EXT_RGBA;
    guarded([&] {
      jpeg_start_decompress(&jpeg_);
      while (jpeg_.output_scanline < jpeg_.output_height) {
        JSAMPROW row = image.at(0, jpeg_.output_scanline);
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
    });
    // Inks are stored as the light that they let through.
    for (size_t i = 0; inks && i < image.pixels.size(); i += Image::kPixelBytes) {
      uint8_t* pixel = &image.pixels[i];
      for (int c = 0; c < 3; ++c) pixel[c] = (pixel[c] * pixel[3] + UINT8_MAX / 2) / UINT8_MAX;
      pixel[3] = UINT8_MAX;
    }
    return image;
  }

 private:
  /// libjpeg leaves `calls` by a long jump, so they may own nothing.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(exit_) != 0) fail("the JPEG file cannot be read: {}", message_.data());
    calls();
  }

  [[noreturn]] static void stop(j_common_ptr jpeg) {
    auto& reader = *static_cast<JpegReader*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, reader.message_.data());
    std::longjmp(reader.exit_, 1);
  }

  /// After any other warning, libjpeg makes pixels up.
  static void onMessage(j_common_ptr jpeg, int level) {
    constexpr std::array kHarmless{JWRN_ADOBE_XFORM, JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR,
                                   JWRN_NOT_SEQUENTIAL, JWRN_BOGUS_ICC};
    if (level < 0 && std::count(kHarmless.begin(), kHarmless.end(), jpeg->err->msg_code) == 0)
      stop(jpeg);
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf exit_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

}  // namespace

Image decodeJpeg(std::string_view bytes) { return JpegReader().read(bytes); }

}  // namespace ceras::data
