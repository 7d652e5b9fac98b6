#include "data/preprocessing.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras::data {
namespace {

using kernels::Resample;

/// What one level of 8 bits is worth in the samples of an image.
int levelIn(const Tensor& image) { return image.dtype() == DType::UInt16 ? 257 : 1; }

template <class T>
Tensor greyOf(const Tensor& image) {
  Tensor grey = Tensor::allocate(image.dtype(), {image.shape()[0], image.shape()[1], 1});
  const T* rgb = image.data<T>();
  for (T& y : std::span(grey.mutableData<T>(), grey.size())) {
    y = kernels::greyOf(rgb);
    rgb += 3;
  }
  return grey;
}

/// A height and a width.
using Size = std::array<int64_t, 2>;

/// As torchvision's Resize and timm: the long side is rounded down, and so is the short one.
Size sizeToCrop(const Size& image, const Size& input, double fraction) {
  Size cover;
  for (const int axis : {0, 1})
    cover[axis] = static_cast<int64_t>(static_cast<double>(input[axis]) / fraction);
  return {std::max(cover[0], cover[1] * image[0] / image[1]),
          std::max(cover[1], cover[0] * image[1] / image[0])};
}

/// As Ultralytics' LetterBox.
Size sizeToPad(const Size& image, const Size& input) {
  const auto ratio = [&](int axis) {
    return static_cast<double>(input[axis]) / static_cast<double>(image[axis]);
  };
  const auto side = [&](int axis) {
    return std::max<int64_t>(
        std::llrint(static_cast<double>(image[axis]) * std::min(ratio(0), ratio(1))), 1);
  };
  return {side(0), side(1)};
}

Resample::Span spanOf(const Placing& axis) {
  return Resample::Span::middleOf(axis.image, axis.scaled, axis.input);
}

Placing centred(int64_t image, int64_t input, int64_t scaled) {
  const Resample::Span span = Resample::Span::middleOf(image, scaled, input);
  return {image, input, scaled, span.marginIn(input) - span.first};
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
      fail("{}{} has {} numbers, but the model reads {}",
           normalizationIsPreset ? "--preprocess's " : "", flag, numbers.size(),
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

Window Preprocessing::windowOf(int64_t height, int64_t width, const ImageLayout& layout) const {
  const Size own{height, width};
  const Size input{layout.height, layout.width};
  const Size scaled = resize == Crop  ? sizeToCrop(own, input, cropFraction)
                      : resize == Pad ? sizeToPad(own, input)
                                      : input;
  return {centred(own[0], input[0], scaled[0]), centred(own[1], input[1], scaled[1])};
}

Tensor Preprocessing::resized(const Tensor& image, const ImageLayout& layout) const {
  const auto toGrey = image.dtype() == DType::UInt16 ? greyOf<uint16_t> : greyOf<uint8_t>;
  Tensor x = layout.channels == 1 ? toGrey(image) : image;
  const Size input{layout.height, layout.width};
  const auto [rows, columns] = windowOf(x.shape()[0], x.shape()[1], layout);
  if (Size{rows.image, columns.image} == input && Size{rows.scaled, columns.scaled} == input)
    return x;
  const Resample work{static_cast<kernels::Type>(x.dtype()), interpolation, layout.channels,
                      spanOf(rows), spanOf(columns)};
  Tensor y = ops::broadcastTo(Tensor::scalar(x.dtype(), kernels::kPaddingGrey * levelIn(x)),
                              {input[0], input[1], layout.channels});
  const int64_t corner = work.rows.marginIn(input[0]) * input[1] + work.columns.marginIn(input[1]);
  Tensor scratch = Tensor::allocate(DType::UInt8, {kernels::scratchBytes(work)});
  kernels::resample(work, x.data<void>(),
                    y.mutableData<std::byte>() + corner * layout.channels * bitsOf(x.dtype()) / 8,
                    input[1] * layout.channels, scratch.mutableData<void>());
  return y;
}

Tensor Preprocessing::normalized(const Tensor& pixels, const ImageLayout& layout) const {
  const Tensor samples = pixels.as(DType::Float32);
  const double level = levelIn(pixels);
  Tensor x = Tensor::allocate(DType::Float32, layout.shape());
  const int64_t count = layout.width * layout.height;
  const bool bytes = layout.dtype == DType::UInt8;
  for (int64_t c = 0; c < layout.channels; ++c) {
    // Half a level makes the conversion to bytes round.
    const auto [scale, shift] = bytes ? std::pair(1.0, 0.5) : scaleAndShift(c, layout.channels);
    const float* from = samples.data<float>() + sourceOf(c, layout.channels);
    float* to = x.mutableData<float>() + (layout.channelsLast ? c : c * count);
    const int64_t step = layout.channelsLast ? layout.channels : 1;
    for (int64_t i = 0; i < count; ++i)
      to[i * step] = static_cast<float>(from[i * layout.channels] * (scale / level) + shift);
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
  constexpr std::array kInterpolations{"", ", bicubic", ", with OpenCV's interpolation"};
  const std::string share = resize == Crop && cropFraction < 1
                                ? fmt::format(" ({} of the short side)", cropFraction)
                                : "";
  return fmt::format("{} to {}x{}{}{}, {}, {}", kVerbs.at(resize), layout.height, layout.width,
                     share, kInterpolations.at(interpolation),
                     layout.channels == 1 ? "grey"
                     : bgr                ? "BGR"
                                          : "RGB",
                     formula);
}

std::optional<Window> frameWindowOf(const Graph& graph) {
  const auto layer =
      std::ranges::find_if(graph.nodes(), [](const Node& n) { return n.is("Frame"); });
  if (layer == graph.nodes().end()) return std::nullopt;
  const auto along = [&](size_t axis) {
    return centred(layer->input(0)->type().dim(static_cast<int64_t>(axis) + 1).value(),
                   layer->attrs().ints("size")[axis], layer->attrs().ints("scaled")[axis]);
  };
  return Window{along(0), along(1)};
}

}  // namespace ceras::data
