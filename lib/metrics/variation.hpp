// An output's noise, against how much each of its channels varies from one input to the next.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ceras::metrics {

/// The channels are axis 1. With three axes they are the last one instead, if an even
/// noise would show more along that.
class Variation {
 public:
  using Shape = std::vector<int64_t>;

  /// One batch. Without `got`, only the variation is measured. A number that is finite on one side
  /// only makes the noise infinite, and so does a `got` of another size.
  void add(const Shape& shape, std::span<const double> want);
  void add(const Shape& shape, std::span<const double> want, std::span<const double> got);

  /// The squared error over the variance, as the mean over all channels.
  double noiseRatio() const;

  struct Spread {
    /// Negative if one variance stands for all numbers.
    int64_t axis;
    /// All are positive.
    std::vector<double> variances;
  };
  Spread spread() const;

 private:
  struct Channel {
    double count = 0;
    /// Of the differences from its first number, which keeps the digits of one far from 0.
    double origin = 0;
    double sum = 0;
    double squares = 0;
    double error = 0;
    bool isProbability = true;
  };
  struct Along {
    int64_t axis;
    std::vector<Channel> channels;
  };

  void begin(const Shape& shape);
  std::vector<double> variancesAlong(const Along& along) const;

  std::vector<Along> axes_;
  /// While all samples have one shape: that, their number, and their sum at each position.
  Shape sample_;
  double samples_ = 0;
  std::vector<double> sums_;
  bool broken_ = false;
};

}  // namespace ceras::metrics
