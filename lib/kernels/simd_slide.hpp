// Depthwise convolution and pooling, a few pixels and vectors of channels at a time.
// Part of simd.hpp.

/// The part of a window that lies inside the image, and of its neighbours along the line.
struct Patch {
  /// At the first tap inside.
  const Real* x;
  const Real* weight;
  const Real* bias;
  Real* y;
  /// By depth, height and width.
  std::array<int64_t, 3> taps;
  std::array<int64_t, 3> xSteps;
  std::array<int64_t, 3> weightSteps;
  int64_t pixelStep;
  int64_t channels;
  Real divisor;
  Bounds bounds;
};

template <Slide::Operation Operation, int Pixels, int Vectors, class V>
inline void slideCell(const Patch& patch, int64_t channel) {
  constexpr int kWidth = std::is_same_v<V, Real> ? 1 : kLanes;
  constexpr Real kLeast = -std::numeric_limits<Real>::infinity();
  std::array<std::array<V, Vectors>, Pixels> sums;
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    const V start = patch.bias ? load<V>(patch.bias + channel + v * kWidth)
                               : splat<V>(Operation == Slide::Max ? kLeast : 0);
#pragma GCC unroll 4
    for (int p = 0; p < Pixels; ++p) sums[p][v] = start;
  }
  for (int64_t i = 0; i < patch.taps[0]; ++i) {
    for (int64_t j = 0; j < patch.taps[1]; ++j) {
      int64_t at = channel + i * patch.xSteps[0] + j * patch.xSteps[1];
      int64_t tap = channel + i * patch.weightSteps[0] + j * patch.weightSteps[1];
      for (int64_t k = 0; k < patch.taps[2]; ++k, at += patch.xSteps[2], tap += patch.channels) {
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
          const V factor =
              Operation == Slide::Depthwise ? load<V>(patch.weight + tap + v * kWidth) : V{};
#pragma GCC unroll 4
          for (int p = 0; p < Pixels; ++p) {
            const V in = load<V>(patch.x + at + p * patch.pixelStep + v * kWidth);
            if (Operation == Slide::Depthwise) sums[p][v] += factor * in;
            if (Operation == Slide::Max) sums[p][v] = sums[p][v] < in ? in : sums[p][v];
            if (Operation == Slide::Average) sums[p][v] += in;
          }
        }
      }
    }
  }
  const V low = splat<V>(patch.bounds.low);
  const V high = splat<V>(patch.bounds.high);
  const Real divisor = patch.divisor;
  const int64_t channels = patch.channels;
  Real* const y = patch.y + channel;
#pragma GCC unroll 4
  for (int p = 0; p < Pixels; ++p) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const V result = Operation == Slide::Average ? sums[p][v] / divisor : sums[p][v];
      store(y + p * channels + v * kWidth, clip(result, low, high));
    }
  }
}

template <Slide::Operation Operation, int Pixels>
void slidePixels(const Patch& patch) {
  constexpr int kVectors = Pixels == 1 ? 4 : 2;
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= patch.channels; channel += kVectors * kLanes)
    slideCell<Operation, Pixels, kVectors, Vector>(patch, channel);
  for (; channel < patch.channels && patch.channels >= kLanes; channel += kLanes)  // May overlap.
    slideCell<Operation, Pixels, 1, Vector>(patch, std::min(channel, patch.channels - kLanes));
  for (; channel < patch.channels; ++channel) slideCell<Operation, Pixels, 1, Real>(patch, channel);
}

/// The taps that an average divides by.
inline int64_t countedTaps(const Slide& work, int axis, int64_t position) {
  Axis counted = work.axes[axis];
  if (work.operation == Slide::AverageWithPadding)
    counted.in += std::exchange(counted.padBegin, 0) + counted.padEnd;
  return Reach(counted, position).count();
}

template <Slide::Operation Operation>
void slideLine(const Slide& work, int64_t row, const Real* x, const Real* weight, const Real* bias,
               Real* y) {
  constexpr int kPixels = 4;
  const Axis& d = work.axes[0];
  const Axis& h = work.axes[1];
  const Axis& w = work.axes[2];
  const int64_t c = work.channels;
  const Reach z(d, row / h.out % d.out);
  const Reach r(h, row % h.out);
  const int64_t plane = row / h.out / d.out * d.in + z.origin + z.first * d.dilation;
  const int64_t line = (plane * h.in + r.origin + r.first * h.dilation) * w.in;
  const int64_t counted =
      countedTaps(work, 0, row / h.out % d.out) * countedTaps(work, 1, row % h.out);
  Patch patch{x,
              weight,
              bias,
              y,
              {z.count(), r.count(), 0},
              {d.dilation * h.in * w.in * c, h.dilation * w.in * c, w.dilation * c},
              {h.kernel * w.kernel * c, w.kernel * c, c},
              w.stride * c,
              c,
              1,
              boundsOf(work.activation)};
  for (int64_t column = 0; column < w.out;) {
    const Reach s(w, column);
    patch.taps[2] = s.count();
    if (z.count() > 0 && r.count() > 0 && s.count() > 0) {
      patch.x = x + (line + s.origin + s.first * w.dilation) * c;
      if (weight) patch.weight = weight + ((z.first * h.kernel + r.first) * w.kernel + s.first) * c;
    }
    patch.y = y + column * c;
    if (Operation == Slide::Average)
      patch.divisor = static_cast<Real>(counted * countedTaps(work, 2, column));
    const bool several = s.count() == w.kernel && column + kPixels <= w.out &&
                         Reach(w, column + kPixels - 1).count() == w.kernel;
    (several ? slidePixels<Operation, kPixels> : slidePixels<Operation, 1>)(patch);
    column += several ? kPixels : 1;
  }
  if (!patch.bounds.suffice) activateRun(work.activation, y, y, w.out * c);
}

inline void slideRow(const Slide& work, int64_t row, const Real* x, const Real* weight,
                     const Real* bias, Real* y) {
  const auto line = work.operation == Slide::Depthwise ? slideLine<Slide::Depthwise>
                    : work.operation == Slide::Max     ? slideLine<Slide::Max>
                                                       : slideLine<Slide::Average>;
  line(work, row, x, weight, bias, y + row * work.axes[2].out * work.channels);
}
