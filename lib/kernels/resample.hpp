// Resizing photographs as the libraries that models are trained with do it.
#pragma once

#include "kernels.hpp"

namespace ceras::kernels {

/// Ultralytics' letterbox has it.
inline constexpr int kPaddingGrey = 114;
/// Those of ITU-R 601 for red, green and blue, in 16 bits.
inline constexpr std::array<uint32_t, 3> kGreyWeights{19595, 38470, 7471};

template <class T>
T greyOf(const T* rgb) {
  return (kGreyWeights[0] * rgb[0] + kGreyWeights[1] * rgb[1] + kGreyWeights[2] * rgb[2] +
          0x8000U) >>
         16U;
}

/// Scales an image of uint8 or uint16 samples, and computes only a window of the result.
struct Resample {
  /// The first two are Pillow's, whose filters widen when an image shrinks. OpenCV's INTER_LINEAR
  /// always takes the two nearest pixels.
  enum Interpolation { Bilinear, Bicubic, OpenCv };

  /// `in` pixels become `scaled`, of which `count` are computed, from `first` on.
  struct Span {
    /// As much as `size` holds. Half a pixel goes to the even side, as in torchvision's CenterCrop.
    static Span middleOf(int64_t in, int64_t scaled, int64_t size);
    /// What stays free before it, in the middle of `size`.
    int64_t marginIn(int64_t size) const { return (size - count) / 2; }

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

/// The filter of one axis: for each result, so many positions and their weights.
int64_t tapsOf(const Resample::Span& span, Resample::Interpolation interpolation);
void listTaps(const Resample::Span& span, Resample::Interpolation interpolation, int64_t* positions,
              float* weights);

}  // namespace ceras::kernels
