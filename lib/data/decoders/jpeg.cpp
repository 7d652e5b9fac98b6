#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "data/decoders/decoders.hpp"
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

  StoredImage read(std::string_view bytes) {
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, UINT16_MAX);
      jpeg_read_header(&jpeg_, TRUE);
    });
    const int64_t width = jpeg_.image_width;
    StoredImage image{allocateImage(DType::UInt8, width, jpeg_.image_height),
                      segmentAfter(kExifHeader), segmentAfter("http://ns.adobe.com/xap/1.0/")};
    std::vector<uint8_t> inks(jpeg_.out_color_space == JCS_CMYK ? 4 * width : 0);
    if (inks.empty()) jpeg_.out_color_space = JCS_RGB;
    guarded([&] {
      jpeg_start_decompress(&jpeg_);
      for (auto* row = image.pixels.mutableData<uint8_t>();
           jpeg_.output_scanline < jpeg_.output_height; row += kColours * width) {
        JSAMPROW into = inks.empty() ? row : inks.data();
        jpeg_read_scanlines(&jpeg_, &into, 1);
        if (!inks.empty()) lightThrough(inks, row);
      }
    });
    return image;
  }

 private:
  /// Cyan, magenta, yellow and black are stored as the light that they let through.
  static void lightThrough(const std::vector<uint8_t>& inks, uint8_t* rgb) {
    for (size_t i = 0; i < inks.size(); i += 4) {
      for (int c = 0; c < kColours; ++c)
        *rgb++ = (inks[i + c] * inks[i + 3] + UINT8_MAX / 2) / UINT8_MAX;
    }
  }

  /// The rest of the first saved segment that begins with `header`.
  std::string segmentAfter(std::string_view header) const {
    for (const auto* marker = jpeg_.marker_list; marker; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(header)) return std::string(data.substr(header.size()));
    }
    return {};
  }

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

StoredImage decodeJpeg(std::string_view bytes) { return JpegReader().read(bytes); }

}  // namespace ceras::data
