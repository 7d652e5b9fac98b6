// A small picture of a sample, as the model gets it.
#pragma once

#include "data/dataset.hpp"

namespace ceras::data {

struct Thumbnail {
  int64_t width = 0;
  int64_t height = 0;
  /// Rows of red, green and blue, which are the input's first three channels in its own order.
  std::string pixels;
  /// The sample's least and greatest number, which are black and white.
  double low = 0;
  double high = 0;
};

/// Of the model's first input that takes images. Nothing if there is none.
std::optional<Thumbnail> thumbnailOf(const Graph& graph, const Dataset& set, size_t sample,
                                     int64_t longestSide = 80);

}  // namespace ceras::data
