// Resizing photographs as the libraries that models are trained with do it.
#pragma once

#include "kernels.hpp"

namespace ceras::kernels {

/// Scales an image of uint8 or uint16 samples, and computes only a window of the result.
struct Resample {
  /// The first two are Pillow's, whose filters widen when an image shrinks. OpenCV's INTER_LINEAR
  /// always takes the two nearest pixels.
  enum Interpolation { Bilinear, Bicubic, OpenCv };

  /// `in` pixels become `scaled`, of which `count` are computed, from `first` on.
  struct Span {
    int64_t in;
    int64_t scaled;
    int64_t first;
    int64_t count;
  };

  Type type;
  Interpolation interpolation;
  int64_t channels;
  Span rows;
  Span columns;
};

int64_t scratchBytes(const Resample& work);
/// The rows of `y` lie `stride` samples apart. `scratch` is aligned for int64.
void resample(const Resample& work, const void* x, void* y, int64_t stride, void* scratch);

}  // namespace ceras::kernels
