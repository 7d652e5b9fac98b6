// From an image to what a model reads.
#pragma once

#include "data/image.hpp"
#include "data/window.hpp"
#include "ir/graph.hpp"
#include "kernels/resample.hpp"

namespace ceras::data {

/// A model's input, seen as images.
struct ImageLayout {
  /// Whether it is a batch of grey or colour images.
  static bool fits(const Value& input);
  /// Throws Error unless it fits.
  static ImageLayout of(const Value& input);

  DType dtype = DType::Float32;
  bool channelsLast = false;
  int64_t channels = 0;
  /// 0 where the model leaves it open.
  int64_t height = 0;
  int64_t width = 0;

  /// Of one image.
  Ints shape() const {
    return channelsLast ? Ints{height, width, channels} : Ints{channels, height, width};
  }
};

struct Preprocessing {
  enum Resize { Crop, Pad, Stretch };

  /// None, one for all channels, or one for each, in the model's order.
  std::vector<double> mean;
  std::vector<double> deviation;
  /// What a pixel of 255 becomes before those two apply.
  double range = 1;
  bool bgr = false;
  Resize resize = Crop;
  /// The share of the short side that Crop keeps.
  double cropFraction = 1;
  kernels::Resample::Interpolation interpolation = kernels::Resample::Bilinear;
  /// Height and width, for a model that leaves them open.
  Ints size;
  /// The mean and the deviation come from --preprocess, and so give way to a model that takes
  /// bytes.
  bool normalizationIsPreset = false;

  bool normalizes() const { return !mean.empty() || !deviation.empty() || range != 1 || bgr; }
  /// Channel `c` of the model's input is scale * pixel + shift. Throws Error unless there is a
  /// number for each of the `channels`.
  std::pair<double, double> scaleAndShift(int64_t c, int64_t channels) const;
  /// The channel of an RGB pixel that it comes from.
  int64_t sourceOf(int64_t c, int64_t channels) const { return bgr ? channels - 1 - c : c; }

  /// `layout` with its height and width. Throws Error if they are not known.
  ImageLayout sized(ImageLayout layout) const;
  /// Where resized() puts an image of this size.
  Window windowOf(int64_t height, int64_t width, const ImageLayout& layout) const;
  /// A decoded image with the layout's size and channels, as [height, width, channels].
  Tensor resized(const Tensor& image, const ImageLayout& layout) const;
  /// What the model reads for those pixels. A uint8 input gets them as they are.
  Tensor normalized(const Tensor& pixels, const ImageLayout& layout) const;
  /// The uint8 channels-last pixels that give `images`, which are laid out as `layout` says.
  /// Throws Error if no pixels would.
  Tensor undo(const Tensor& images, const ImageLayout& layout) const;
  /// Such as "cropped to 224x224, RGB, pixel / 255".
  std::string describe(const ImageLayout& layout) const;
};

/// Where the model's Frame layer puts a frame, if it has one.
std::optional<Window> frameWindowOf(const Graph& graph);

}  // namespace ceras::data
