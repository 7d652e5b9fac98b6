// Weight algebra. It computes in double, rounds once and keeps the dtype. A weight is seen as a
// matrix with one row for each output channel, and is worked on a row at a time, so that no
// double copy of a whole weight is made. Eigen stays out of this header.
#pragma once

#include <vector>

#include "ceras/tensor.hpp"
#include "ops/window.hpp"

namespace ceras::passes {

using Vector = std::vector<double>;

/// y = scale * x + shift, with one entry of each for each channel.
struct Affine {
  Vector scale;
  Vector shift;

  static Affine identity(size_t channels) { return {Vector(channels, 1), Vector(channels, 0)}; }
  static Affine ofBatchNorm(const Vector& gamma, const Vector& beta, const Vector& mean,
                            const Vector& variance, double epsilon);
  /// `next` applied to the result of this.
  Affine then(const Affine& next) const;
  /// For `count` channels from `first` on.
  Affine part(size_t first, size_t count) const;
  /// With each entry repeated `times` in a row.
  Affine repeated(size_t times) const;
  bool scales() const;
  bool shifts() const;
};

/// Null if an element is not finite in `dtype`.
Tensor roundTo(DType dtype, Ints shape, const Vector& values);

/// `weight` as `factors.size()` rows, each times its factor. Null if that leaves the dtype's range.
Tensor scaleRows(const Tensor& weight, const Vector& factors);

/// A weight that reads `affine`'s result, as one that reads its operand, and what that adds to
/// each bias. `affine` has an entry for each column of each of the `groups` blocks of rows.
std::pair<Tensor, Vector> absorbInput(const Tensor& weight, int64_t groups, const Affine& affine);

/// The sizes of a convolution.
struct ConvGeometry {
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t groups = 1;
  ops::Window window;

  Ints weightShape() const;
  /// For one output position.
  double macs() const;
};

/// y = after(conv(x, weight)). Pools, pads and per-channel maps are such maps too.
struct LinearMap {
  ConvGeometry geometry;
  Tensor weight;
  Affine after;

  /// A depthwise map with `value` at every tap.
  static LinearMap uniform(int64_t channels, ops::Window window, double value);
};

/// second(first(x)) in `geometry`, in float64. One of the two must have a single tap.
LinearMap compose(const LinearMap& first, const LinearMap& second, const ConvGeometry& geometry);

/// The weight and bias of the sum of `maps`, in a `geometry` that has all their taps. Either is
/// null if it leaves the range of `dtype`.
std::pair<Tensor, Tensor> sumOfMaps(const std::vector<LinearMap>& maps,
                                    const ConvGeometry& geometry, DType dtype);

}  // namespace ceras::passes
