// How far two results are apart, measured against how much the right one varies with the input.
// Against their magnitude, an output that barely moves would hide any mistake.
#pragma once

#include <span>
#include <string>

#include "ceras/tensor.hpp"

namespace ceras {

struct Tolerance {
  /// The error allowed over the whole tensor, as a share of its variation.
  double overall = 0;
  /// The same for one channel, which is noisier.
  double channel = 0;
  /// Allowed on top, as a share of the magnitude, for a result that barely varies.
  double rounding = 0;

  /// `dtype` is the coarsest floating-point type that was computed in.
  static Tolerance forRewrite(DType dtype);
  static Tolerance forModel(DType dtype);
};

struct Discrepancy {
  /// The norm of the error over the norm of the variation; infinite if the types differ.
  double overall = 0;
  /// The same in the worst channel.
  double channel = 0;
  int64_t channelAxis = -1;
  int64_t channelIndex = 0;
  double largest = 0;
  bool withinTolerance = true;
  /// Nothing finite was there to compare.
  bool vacuous = false;
  /// Set if the types differ, or one side is finite and the other is not.
  std::string mismatch;

  std::string describe() const;
};

/// `got[i]` and `want[i]` are the results for input i. With one input there is no variation, and
/// only rounding is allowed. For integers, such as an ArgMax that rounding may tip, the error is
/// the number of wrong elements over the number that vary.
///
/// If both are in float64, `rounded` may be `want` in the model's own types. A result that is then
/// seen not to depend on the input is measured against its magnitude and that rounding.
Discrepancy compareResults(std::span<const Tensor> got, std::span<const Tensor> want,
                           const Tolerance& tolerance, std::span<const Tensor> rounded = {});

/// Whichever floating-point type is less precise. Other types do not count.
DType coarser(DType a, DType b);

}  // namespace ceras
