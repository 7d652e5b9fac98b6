// BMP and PPM, through stb_image. It is compiled here, since Debian's build aborts on assertions.
#include <algorithm>
#include <climits>
#include <cstring>
#include <sstream>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_ONLY_PNM
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_ASSERT(condition)
#include <stb/stb_image.h>

#include "data/decoders/decoders.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

/// One file. The library would fill one that is cut short with zeros, so this watches its reads.
class Bitmap {
 public:
  Bitmap(std::string_view bytes, std::string_view format) : bytes_(bytes), format_(format) {
    check(stbi_info_from_callbacks(&kCallbacks, rewound(), &width, &height, &channels) != 0);
    height = std::abs(height);  // It is negative in a BMP whose first row is the top one.
  }

  using Samples = std::unique_ptr<void, void (*)(void*)>;

  /// `load` is one of the library's functions. With 0 `wanted` channels, they are the file's.
  template <class Load>
  Samples decode(Load* load, int wanted) {
    Samples samples(load(&kCallbacks, rewound(), &width, &height, &channels, wanted),
                    stbi_image_free);
    if (ranOut_) fail("the {} file is cut short", format_);
    check(samples != nullptr);
    return samples;
  }

  int width = 0;
  int height = 0;
  int channels = 0;

 private:
  Bitmap* rewound() {
    rest_ = bytes_;
    ranOut_ = false;
    return this;
  }
  void check(bool done) const {
    if (!done) fail("the {} file is damaged, or compressed", format_);
  }

  /// The library asks for a small buffer's worth whenever it needs a byte, and for more only if it
  /// needs all of that.
  static int read(void* user, char* to, int wanted) {
    auto& file = *static_cast<Bitmap*>(user);
    const size_t count = file.rest_.copy(to, wanted);
    file.rest_.remove_prefix(count);
    const bool refills = wanted == sizeof(stbi__context::buffer_start);
    file.ranOut_ = file.ranOut_ || static_cast<int>(count) < (refills ? 1 : wanted);
    return static_cast<int>(count);
  }
  static void skip(void* user, int count) {
    std::string_view& rest = static_cast<Bitmap*>(user)->rest_;
    rest.remove_prefix(std::min<size_t>(count, rest.size()));
  }
  static int isAtEnd(void* user) { return static_cast<Bitmap*>(user)->rest_.empty() ? 1 : 0; }
  static constexpr stbi_io_callbacks kCallbacks{read, skip, isAtEnd};

  std::string_view bytes_;
  std::string_view format_;
  std::string_view rest_;
  bool ranOut_ = false;
};

/// The sample that stands for white, which is the header's fourth word. The library keeps it to
/// itself.
int64_t whiteOf(std::string_view bytes) {
  constexpr size_t kLongestHeader = 1 << 16;
  std::istringstream header{std::string(bytes.substr(0, kLongestHeader))};
  std::string word;
  for (int words = 0; words < 4 && header >> word; words += word.starts_with('#') ? 0 : 1) {
    if (word.find('#') != std::string::npos) header.ignore(kLongestHeader, '\n');
  }
  const int64_t white = std::strtol(word.c_str(), nullptr, 10);
  if (white < 1 || white > UINT16_MAX) fail("the PPM file's header is damaged");
  return white;
}

/// Stretches samples from 0 to `white` over all of T. Those of two bytes are big-endian.
template <class T>
void spread(const uint8_t* samples, int64_t channels, int64_t white, Tensor& image) {
  constexpr int64_t kFull = std::numeric_limits<T>::max();
  std::vector<T> levels(kFull + 1, kFull);
  for (int64_t i = 0; i < white; ++i) levels[i] = static_cast<T>((i * kFull + white / 2) / white);
  for (int64_t i = 0; i < image.size(); ++i) {
    const uint8_t* sample = samples + (channels == 1 ? i / kColours : i) * sizeof(T);
    image.mutableData<T>()[i] = levels[sizeof(T) == 1 ? sample[0] : sample[0] << 8 | sample[1]];
  }
}

}  // namespace

StoredImage decodeBmp(std::string_view bytes) {
  Bitmap file(bytes, "BMP");
  Tensor image = allocateImage(DType::UInt8, file.width, file.height);
  std::memcpy(image.mutableData<uint8_t>(), file.decode(stbi_load_from_callbacks, kColours).get(),
              image.size());
  return {image};
}

StoredImage decodePpm(std::string_view bytes) {
  Bitmap file(bytes, "PPM");
  const int64_t white = whiteOf(bytes);
  const bool deep = white > UINT8_MAX;
  Tensor image = allocateImage(deep ? DType::UInt16 : DType::UInt8, file.width, file.height);
  const Bitmap::Samples samples =
      deep ? file.decode(stbi_load_16_from_callbacks, 0) : file.decode(stbi_load_from_callbacks, 0);
  (deep ? spread<uint16_t> : spread<uint8_t>)(static_cast<const uint8_t*>(samples.get()),
                                              file.channels, white, image);
  return {image};
}

}  // namespace ceras::data
