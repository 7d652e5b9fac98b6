// Carries boxes and masks from a model's input back to the image that it was made from.
#pragma once

#include <algorithm>

#include "metrics/boxes.hpp"
#include "metrics/masks.hpp"

namespace ceras::data {

/// Where an image lies in the input, along one axis.
struct Placing {
  static Placing whole(int64_t size) { return {size, size, size, 0}; }
  /// A place in the input, as a share of the image.
  double shareAt(double pixel) const {
    return (pixel - static_cast<double>(start)) / static_cast<double>(scaled);
  }

  /// For an input that is placed in another in turn.
  Placing within(const Placing& next) const {
    const auto scale = [&](int64_t pixels) { return pixels * next.scaled / next.image; };
    return {image, next.input, std::max<int64_t>(scale(scaled), 1), next.start + scale(start)};
  }

  int64_t image;
  int64_t input;
  /// The image takes so many pixels from `start` on, which a crop makes negative.
  int64_t scaled;
  int64_t start;
};

struct Window {
  /// From the input's pixels to shares of the image.
  metrics::BoxList inImage(metrics::BoxList boxes) const;
  /// From a mask of the whole input to one of the image in this size, by the nearest cell. What
  /// the input does not show is ignored.
  metrics::Mask inImage(const metrics::Mask& mask, int64_t height, int64_t width) const;

  Placing rows;
  Placing columns;
};

}  // namespace ceras::data
