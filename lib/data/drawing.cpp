#include "data/drawing.hpp"

#include <algorithm>
#include <cmath>

#include "support/files.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

using Colour = std::array<int, 3>;

/// Bright ones, whose hues are a golden angle apart.
Colour colourOf(int64_t kind) {
  constexpr double kGolden = 0.381966;
  Colour colour;
  for (int c = 0; c < 3; ++c) {
    const double turn = std::fmod(static_cast<double>(kind) * kGolden + c / 3.0, 1.0);
    colour[c] =
        static_cast<int>(std::lerp(70, 255, std::clamp(std::abs(6 * turn - 3) - 1, 0.0, 1.0)));
  }
  return colour;
}

/// Five rows of three dots, one in each octal digit.
unsigned dotsOf(char letter) {
  constexpr std::array<unsigned, 10> kDigits{075557, 026227, 071747, 071717, 055711,
                                             074717, 074757, 071111, 075757, 075717};
  return letter == '%' ? 051245 : letter >= '0' && letter <= '9' ? kDigits.at(letter - '0') : 0;
}

class Canvas {
 public:
  explicit Canvas(Thumbnail& picture)
      : picture_(picture),
        dot_(std::max<int64_t>(std::max(picture.width, picture.height) / 300, 1)) {}

  void draw(const metrics::Mask& mask) {
    for (size_t i = 0; i < mask.classes.size(); ++i) {
      if (mask.classes[i] == 0 || mask.classes[i] == metrics::Mask::kIgnored) continue;
      const Colour colour = colourOf(mask.classes[i]);
      for (size_t c = 0; c < colour.size(); ++c) {
        char& sample = picture_.pixels[3 * i + c];
        sample = static_cast<char>((static_cast<uint8_t>(sample) + colour[c]) / 2);
      }
    }
  }

  void draw(const metrics::Box& box) {
    const auto pixelAt = [](double share, int64_t size) {
      return std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(size));
    };
    const int64_t left = pixelAt(box.left, picture_.width);
    const int64_t top = pixelAt(box.top, picture_.height);
    const int64_t width = pixelAt(box.right, picture_.width) - left;
    const int64_t height = pixelAt(box.bottom, picture_.height) - top;
    const Colour colour = colourOf(box.kind);
    for (const int64_t y : {top, top + height - dot_}) fill(left, y, width, dot_, colour);
    for (const int64_t x : {left, left + width - dot_}) fill(x, top, dot_, height, colour);
    const std::string label = fmt::format("{} {:.0f}%", box.kind, 100 * box.confidence);
    fill(left, top, (4 * std::ssize(label) + 1) * dot_, 7 * dot_, colour);
    for (int64_t i = 0; i < 15 * std::ssize(label); ++i) {
      if ((dotsOf(label[i / 15]) >> (14 - i % 15) & 1U) != 0)
        fill(left + (1 + i / 15 * 4 + i % 3) * dot_, top + (1 + i % 15 / 3) * dot_, dot_, dot_, {});
    }
  }

 private:
  void fill(int64_t left, int64_t top, int64_t width, int64_t height, const Colour& colour) {
    for (int64_t y = std::max<int64_t>(top, 0); y < std::min(top + height, picture_.height); ++y) {
      for (int64_t x = std::max<int64_t>(left, 0); x < std::min(left + width, picture_.width); ++x)
        std::ranges::copy(colour, &picture_.pixels[3 * (y * picture_.width + x)]);
    }
  }

  Thumbnail& picture_;
  int64_t dot_;
};

}  // namespace

std::optional<Thumbnail> pictureOf(const Graph& graph, const Dataset& set, size_t sample,
                                   int64_t longestSide) {
  if (!set.folder()) return thumbnailOf(graph, set, sample, longestSide);
  std::string path = set.folder()->pathOf(sample);
  const auto file = InputFile::open(path);
  const Tensor image = withContext([&] { return path; }, [&] { return decodeImage(file->text()); });
  const int64_t longest = std::max(image.shape()[0], image.shape()[1]);
  const auto shrunk = [&](int64_t side) {
    return std::max<int64_t>(side * std::min(longestSide, longest) / longest, 1);
  };
  const ImageLayout layout{DType::UInt8, true, 3, shrunk(image.shape()[0]),
                           shrunk(image.shape()[1])};
  const Preprocessing steps{.resize = Preprocessing::Stretch};
  const Tensor pixels = steps.normalized(steps.resized(image, layout), layout);
  return Thumbnail{layout.width, layout.height, std::string(asText(pixels.bytes())), 0, UINT8_MAX};
}

Thumbnail marked(Thumbnail picture, const Marks& marks) {
  Canvas canvas(picture);
  if (!marks.mask.classes.empty())
    canvas.draw(marks.window.inImage(marks.mask, picture.height, picture.width));
  for (auto box = marks.boxes.rbegin(); box != marks.boxes.rend(); ++box) canvas.draw(*box);
  return picture;
}

}  // namespace ceras::data
