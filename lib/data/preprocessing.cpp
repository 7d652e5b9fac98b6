#include "data/preprocessing.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <stb/stb_image_resize.h>

#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras::data {
namespace {

constexpr uint8_t kPaddingGrey = 114;

/// With the weights of ITU-R 601, in 16 bits.
void makeGrey(Image& image) {
  for (size_t i = 0; i < image.pixels.size(); i += Image::kPixelBytes) {
    uint8_t* p = &image.pixels[i];
    std::fill_n(p, 3, (19595 * p[0] + 38470 * p[1] + 7471 * p[2] + 0x8000) >> 16);
  }
}

/// One axis of an image that is scaled, and then centred on another.
struct Placing {
  Placing(int64_t from, int64_t to, double scale)
      : scaled(std::max<int64_t>(std::llrint(static_cast<double>(from) * scale), 1)),
        shown(std::min(scaled, to)),
        cut((scaled - shown) / 2),
        margin((to - shown) / 2) {}

  float fraction(int64_t position) const {
    return static_cast<float>(static_cast<double>(position) / static_cast<double>(scaled));
  }

  int64_t scaled;
  int64_t shown;
  int64_t cut;
  int64_t margin;
};

Image resized(Image image, int64_t width, int64_t height, Preprocessing::Resize mode) {
  if (image.width == width && image.height == height) return image;
  double across = static_cast<double>(width) / static_cast<double>(image.width);
  double down = static_cast<double>(height) / static_cast<double>(image.height);
  if (mode != Preprocessing::Stretch)
    across = down = mode == Preprocessing::Crop ? std::max(across, down) : std::min(across, down);
  const Placing x(image.width, width, across);
  const Placing y(image.height, height, down);
  Image result(width, height);
  std::fill(result.pixels.begin(), result.pixels.end(), kPaddingGrey);
  // Taken as alpha, the fourth byte makes the filter leave out what lies beyond the edges.
  if (stbir_resize_region(
          image.pixels.data(), static_cast<int>(image.width), static_cast<int>(image.height), 0,
          result.at(x.margin, y.margin), static_cast<int>(x.shown), static_cast<int>(y.shown),
          static_cast<int>(width * Image::kPixelBytes), STBIR_TYPE_UINT8, Image::kPixelBytes, 3, 0,
          STBIR_EDGE_ZERO, STBIR_EDGE_ZERO, STBIR_FILTER_TRIANGLE, STBIR_FILTER_TRIANGLE,
          STBIR_COLORSPACE_LINEAR, nullptr, x.fraction(x.cut), y.fraction(y.cut),
          x.fraction(x.cut + x.shown), y.fraction(y.cut + y.shown)) == 0)
    throw std::bad_alloc();
  return result;
}

bool holdsChannels(const TensorType& type, int64_t axis) {
  return type.rank() == 4 && (type.dim(axis).is(1) || type.dim(axis).is(3));
}

}  // namespace

bool ImageLayout::fits(const Value& input) {
  const TensorType type = typeAsRead(input);
  return (holdsChannels(type, 1) || holdsChannels(type, 3)) &&
         (isFloat(type.dtype) || type.dtype == DType::UInt8);
}

ImageLayout ImageLayout::of(const Value& input) {
  const TensorType type = typeAsRead(input);
  if (!fits(input)) {
    fail("input '{}' is {}, and not float or uint8 images with 1 or 3 channels", input.name(),
         type.str());
  }
  // Bytes come channels-last, which settles it for an image of one or three rows.
  const bool last =
      !holdsChannels(type, 1) || (holdsChannels(type, 3) && type.dtype == DType::UInt8);
  return {type.dtype, last, type.dim(last ? 3 : 1).value(), type.dim(last ? 1 : 2).value(),
          type.dim(last ? 2 : 3).value()};
}

std::pair<double, double> Preprocessing::scaleAndShift(int64_t c, int64_t channels) const {
  const auto pick = [&](const std::vector<double>& numbers, const char* flag, double fallback) {
    if (numbers.size() > 1 && std::ssize(numbers) != channels)
      fail("{} has {} numbers, but the model reads {}", flag, numbers.size(),
           counted(channels, "channel"));
    return numbers.empty() ? fallback : numbers[c % numbers.size()];
  };
  const double divisor = pick(deviation, "--std", 1);
  return {range / UINT8_MAX / divisor, -pick(mean, "--mean", 0) / divisor};
}

ImageLayout Preprocessing::sized(ImageLayout layout) const {
  if (!size.empty()) {
    if ((layout.height > 0 && layout.height != size[0]) ||
        (layout.width > 0 && layout.width != size[1]))
      fail("--image-size is {}, but the model's input has another size", join(size, "x"));
    layout.height = size[0];
    layout.width = size[1];
  }
  if (layout.height == 0 || layout.width == 0)
    fail("the model takes images of any size; choose one with --image-size or --input-shape");
  return layout;
}

Tensor Preprocessing::apply(Image image, const ImageLayout& layout) const {
  if (layout.channels == 1) makeGrey(image);
  image = resized(std::move(image), layout.width, layout.height, resize);
  Tensor x = Tensor::allocate(DType::Float32, layout.shape());
  const int64_t pixels = layout.width * layout.height;
  const bool bytes = layout.dtype == DType::UInt8;
  for (int64_t c = 0; c < layout.channels; ++c) {
    const auto [scale, shift] = bytes ? std::pair(1.0, 0.0) : scaleAndShift(c, layout.channels);
    const uint8_t* from = image.at(0, 0) + sourceOf(c, layout.channels);
    float* to = x.mutableData<float>() + (layout.channelsLast ? c : c * pixels);
    const int64_t step = layout.channelsLast ? layout.channels : 1;
    for (int64_t i = 0; i < pixels; ++i)
      to[i * step] = static_cast<float>(from[i * Image::kPixelBytes] * scale + shift);
  }
  return x.as(layout.dtype);
}

Tensor Preprocessing::undo(const Tensor& images, const ImageLayout& layout) const {
  const Tensor x =
      (layout.channelsLast ? images : ops::transposed(images, {0, 2, 3, 1})).as(DType::Float32);
  Tensor pixels = Tensor::allocate(DType::UInt8, x.shape());
  for (int64_t c = 0; c < layout.channels; ++c) {
    const auto [scale, shift] = scaleAndShift(c, layout.channels);
    for (int64_t i = 0; i < x.size(); i += layout.channels) {
      const double pixel = std::nearbyint((x.data<float>()[i + c] - shift) / scale);
      if (!(pixel >= 0 && pixel <= UINT8_MAX)) {
        fail(
            "no pixel gives its value {:.4g}; --pixel-input needs the --mean, --std and "
            "--pixel-range that it was made with",
            x.data<float>()[i + c]);
      }
      pixels.mutableData<uint8_t>()[i + sourceOf(c, layout.channels)] = static_cast<uint8_t>(pixel);
    }
  }
  return pixels;
}

std::string Preprocessing::describe(const ImageLayout& layout) const {
  constexpr std::array kVerbs{"scaled and cropped", "scaled and padded", "stretched"};
  std::string formula = range == 1 && layout.dtype != DType::UInt8 ? "pixel / 255" : "pixel";
  if (!mean.empty()) formula += fmt::format(" - [{}]", fmt::join(mean, ", "));
  if (!deviation.empty()) formula = fmt::format("({}) / [{}]", formula, fmt::join(deviation, ", "));
  return fmt::format("{} to {}x{}, {}, {}", kVerbs.at(resize), layout.height, layout.width,
                     layout.channels == 1 ? "grey"
                     : bgr                ? "BGR"
                                          : "RGB",
                     formula);
}

}  // namespace ceras::data
