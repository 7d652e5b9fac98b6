// A class for each pixel, and the mean intersection over union of such masks.
#pragma once

#include "metrics/interval.hpp"

namespace ceras::metrics {

struct Mask {
  static constexpr uint16_t kIgnored = UINT16_MAX;

  int64_t height = 0;
  int64_t width = 0;
  std::vector<uint16_t> classes;
};

/// Pixels are counted over all images, and the mean is over the classes that either side has.
class MeanOverlap {
 public:
  struct Counts {
    size_t kind;
    int64_t shared;
    int64_t either;
  };
  /// Of two masks of one size. A pixel that either ignores does not count.
  static std::vector<Counts> countsOf(const Mask& found, const Mask& truth);

  /// The next image.
  void add(std::vector<Counts> counts) { images_.push_back(std::move(counts)); }
  /// In percent. Nothing if no pixel counts.
  std::optional<double> mean(const Draws& draws = {}) const;

 private:
  std::vector<std::vector<Counts>> images_;
};

}  // namespace ceras::metrics
