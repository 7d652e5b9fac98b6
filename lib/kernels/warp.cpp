#include <cmath>

#include "loops.hpp"

namespace ceras::kernels {
namespace {

/// The pixels along one axis that a point reads, and their weights.
template <class T>
struct WarpTaps {
  int count = 0;
  std::array<int64_t, 4> pixels{};
  std::array<T, 4> weights{};
};

/// The pixel that stands for `at`; negative for a zero.
int64_t paddedPixel(const Warp& work, int64_t at, int64_t size) {
  if (at >= 0 && at < size) return at;
  if (work.padding == Warp::Zeros) return -1;
  if (work.padding == Warp::Border || size == 1) return std::clamp<int64_t>(at, 0, size - 1);
  // The mirror stands on the last pixel if corners are aligned, and otherwise behind it.
  const int64_t period = work.alignCorners ? 2 * size - 2 : 2 * size;
  const int64_t phase = (at % period + period) % period;
  return phase < size ? phase : period - phase - (work.alignCorners ? 0 : 1);
}

/// Keys's cubic with a = -3/4, for a distance of at most 2.
template <class T>
T keysWeight(T distance) {
  constexpr T kA = -0.75;
  if (distance <= 1) return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
  return kA * (distance - 1) * (distance - 2) * (distance - 2);
}

template <class T>
WarpTaps<T> warpTaps(const Warp& work, T coordinate, int64_t size) {
  constexpr T kFar = 0x1p60;
  const auto length = static_cast<T>(size);
  T at =
      work.alignCorners ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
  at = at > -kFar ? std::min(at, kFar) : -kFar;
  const T whole = work.mode == Warp::Nearest ? std::nearbyint(at) : std::floor(at);
  const T part = at - whole;
  WarpTaps<T> taps;
  const auto add = [&](int64_t step, T weight) {
    const int64_t pixel = paddedPixel(work, static_cast<int64_t>(whole) + step, size);
    if (pixel < 0) return;
    taps.pixels[taps.count] = pixel;
    taps.weights[taps.count++] = weight;
  };
  if (work.mode == Warp::Nearest) {
    add(0, 1);
  } else if (work.mode == Warp::Linear) {
    add(0, 1 - part);
    add(1, part);
  } else {
    for (int step = -1; step <= 2; ++step) add(step, keysWeight(std::abs(part - step)));
  }
  return taps;
}

template <class T>
void warpPoint(const Warp& work, const T* image, const T* point, T* y) {
  std::array<WarpTaps<T>, 3> taps;
  for (int axis = 0; axis < 3; ++axis) {
    taps[axis] = 2 - axis < work.rank ? warpTaps(work, point[2 - axis], work.sizes[axis])
                                      : WarpTaps<T>{1, {0}, {1}};
  }
  const auto& [depth, height, width] = taps;
  const int64_t channels = work.channels;
  std::fill_n(y, channels, T{});
  for (int i = 0; i < depth.count; ++i) {
    for (int j = 0; j < height.count; ++j) {
      const int64_t line = depth.pixels[i] * work.sizes[1] + height.pixels[j];
      for (int k = 0; k < width.count; ++k) {
        const T* pixel = image + (line * work.sizes[2] + width.pixels[k]) * channels;
        const T weight = depth.weights[i] * height.weights[j] * width.weights[k];
        for (int64_t c = 0; c < channels; ++c) y[c] += weight * pixel[c];
      }
    }
  }
}

}  // namespace

void warp(Context& context, const Warp& work, const void* x, const void* grid, void* y) {
  const int64_t imageSize = work.sizes[0] * work.sizes[1] * work.sizes[2] * work.channels;
  withFloat(work.type, [&](auto zero) {
    using T = decltype(zero);
    context.share(work.batch * work.points, 50 + work.channels,
                  [&](int64_t at, int64_t last, std::byte*) {
                    for (; at < last; ++at) {
                      warpPoint(work, static_cast<const T*>(x) + at / work.points * imageSize,
                                static_cast<const T*>(grid) + at * work.rank,
                                static_cast<T*>(y) + at * work.channels);
                    }
                  });
  });
}

}  // namespace ceras::kernels
