// Pictures of samples with what a model found in them.
#pragma once

#include "data/thumbnail.hpp"

namespace ceras::data {

struct Marks {
  /// In shares of the image.
  metrics::BoxList boxes;
  /// Of the input, which has the image in this window. Class 0 is not drawn.
  metrics::Mask mask;
  Window window;
};

/// The sample's own image, or else the input as the model gets it, shrunk to at most this side.
std::optional<Thumbnail> pictureOf(const Graph& graph, const Dataset& set, size_t sample,
                                   int64_t longestSide);

/// Each class has a colour. A box is labelled with its class and its confidence in percent.
Thumbnail marked(Thumbnail picture, const Marks& marks);

}  // namespace ceras::data
