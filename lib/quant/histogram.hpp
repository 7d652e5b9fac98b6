// How the numbers of a tensor are spread, and the grid that loses least on them.
#pragma once

#include "analysis/curves.hpp"
#include "quant/arithmetic.hpp"

namespace ceras::quant {

using analysis::Curve;

/// Its bins are 1/128 of their distance from 0 wide, so it needs no range beforehand.
class Histogram {
 public:
  /// What add() takes: an even choice of the numbers of `x`, and their extremes. `batch` varies it.
  /// `weights` say how much a number of each channel counts; without any, each counts 1.
  static Tensor digest(const Tensor& x, size_t batch, const std::vector<float>& weights = {});

  /// A batch that is far louder than those before counts less, since every sample's answer matters
  /// alike.
  void add(const Tensor& digested);
  void add(const Histogram& other);
  /// Of all that were finite, and 0.
  double low() const { return low_; }
  double high() const { return high_; }

  struct GridOptions {
    int64_t bits;
    /// The error counts after this function, if there is one.
    const Curve* curve = nullptr;
    /// The largest number is the answer, so it must not be clipped.
    bool keepsTop = false;
    /// And an error in it grows, as under a Softmax, so there is room for a larger one.
    bool magnifiesTop = false;
    /// The numbers may lie on a grid already, as pixels do, and have no outliers.
    bool bounded = false;
  };
  Grid bestGrid(const Arithmetic& arithmetic, const GridOptions& options) const;

 private:
  std::vector<float> counts_;
  float low_ = 0;
  float high_ = 0;
  /// The mean over the batches that were not all 0.
  double logEnergy_ = 0;
  double batches_ = 0;
};

}  // namespace ceras::quant
