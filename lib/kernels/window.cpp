// Convolution and pooling. Convolution is a matrix product over unrolled windows.
#include <algorithm>
#include <limits>

#include "kernels/kernels.hpp"

namespace ceras::kernels {
namespace {

int64_t volume(const Axes& axes, int64_t Axis::*size) {
  return axes[0].*size * axes[1].*size * axes[2].*size;
}

/// The output positions [first, last) at which a tap lands in the input, and where it lands for
/// position 0.
struct Reach {
  int64_t first;
  int64_t last;
  int64_t origin;
};

Reach reachOf(const Axis& axis, int64_t tap) {
  const int64_t origin = tap * axis.dilation - axis.padBegin;
  const auto positionsBefore = [&](int64_t edge) {
    return std::clamp<int64_t>((edge - origin + axis.stride - 1) / axis.stride, 0, axis.out);
  };
  return {positionsBefore(0), positionsBefore(axis.in), origin};
}

/// For one tap of the window, calls visit(outputOffset, inputOffset, count) for each run of
/// outputs along the last axis that read the input and not its padding. Only output rows in
/// [firstRow, lastRow) are visited, counting depth times height.
template <class Visitor>
void forEachRun(const Axes& axes, int64_t tap, int64_t firstRow, int64_t lastRow,
                const Visitor& visit) {
  const auto& [d, h, w] = axes;
  const Reach z = reachOf(d, tap / w.kernel / h.kernel);
  const Reach y = reachOf(h, tap / w.kernel % h.kernel);
  const Reach x = reachOf(w, tap % w.kernel);
  if (x.first >= x.last) return;
  for (int64_t i = z.first; i < z.last; ++i) {
    const int64_t end = std::min(y.last, lastRow - i * h.out);
    for (int64_t j = std::max(y.first, firstRow - i * h.out); j < end; ++j) {
      const int64_t inputRow = (z.origin + i * d.stride) * h.in + y.origin + j * h.stride;
      visit((i * h.out + j - firstRow) * w.out + x.first,
            inputRow * w.in + x.origin + x.first * w.stride, x.last - x.first);
    }
  }
}

/// Calls combine(y[o], x[i], tap) for every input element i in the window of every output o.
template <class T, class Combine>
void sweepPlane(const Axes& axes, const T* x, T* y, const Combine& combine) {
  const int64_t stride = axes[2].stride;
  for (int64_t tap = 0; tap < volume(axes, &Axis::kernel); ++tap) {
    forEachRun(axes, tap, 0, axes[0].out * axes[1].out, [&](int64_t to, int64_t from, int64_t n) {
      for (int64_t i = 0; i < n; ++i) combine(y[to + i], x[from + i * stride], tap);
    });
  }
}

template <class T>
void fillWithBias(const ConvShape& shape, const T* bias, int64_t plane, T* y) {
  for (int64_t i = 0; i < shape.batch * shape.outChannels; ++i)
    std::fill_n(y + i * plane, plane, bias ? bias[i % shape.outChannels] : T{0});
}

/// One group of one image.
template <class T>
void convGroup(const Axes& axes, int64_t inputs, int64_t outputs, const T* x, const T* weight, T* y,
               std::vector<T>& columns) {
  const int64_t taps = volume(axes, &Axis::kernel);
  const int64_t inPlane = volume(axes, &Axis::in);
  const int64_t outPlane = volume(axes, &Axis::out);
  const int64_t depth = inputs * taps;
  if (inputs == 1 && outputs == 1)
    return sweepPlane(axes, x, y, [&](T& sum, T v, int64_t tap) { sum += weight[tap] * v; });
  const bool pointwise = std::all_of(axes.begin(), axes.end(), [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.in == axis.out;
  });
  if (pointwise)
    return gemm(outputs, outPlane, depth, {weight, depth, 1}, {x, inPlane, 1}, y, outPlane);

  constexpr int64_t kColumnsAtOnce = 512;
  const int64_t width = axes[2].out;
  const int64_t rows = axes[0].out * axes[1].out;
  const int64_t rowsAtOnce = std::max<int64_t>(1, kColumnsAtOnce / width);
  for (int64_t row = 0; row < rows; row += rowsAtOnce) {
    const int64_t lastRow = std::min(rows, row + rowsAtOnce);
    const int64_t n = (lastRow - row) * width;
    columns.assign(depth * n, T{0});
    for (int64_t tap = 0; tap < taps; ++tap) {
      forEachRun(axes, tap, row, lastRow, [&](int64_t to, int64_t from, int64_t count) {
        for (int64_t channel = 0; channel < inputs; ++channel) {
          T* column = columns.data() + (channel * taps + tap) * n + to;
          const T* source = x + channel * inPlane + from;
          for (int64_t i = 0; i < count; ++i) column[i] = source[i * axes[2].stride];
        }
      });
    }
    gemm(outputs, n, depth, {weight, depth, 1}, {columns.data(), n, 1}, y + row * width, outPlane);
  }
}

}  // namespace

template <class T>
void conv(const ConvShape& shape, const T* x, const T* weight, const T* bias, T* y) {
  const int64_t inputs = shape.inChannels / shape.groups;
  const int64_t outputs = shape.outChannels / shape.groups;
  const int64_t outPlane = volume(shape.axes, &Axis::out);
  const int64_t groupWeights = inputs * outputs * volume(shape.axes, &Axis::kernel);
  fillWithBias(shape, bias, outPlane, y);
  std::vector<T> columns;
  for (int64_t i = 0; i < shape.batch * shape.groups; ++i) {
    convGroup(shape.axes, inputs, outputs, x + i * inputs * volume(shape.axes, &Axis::in),
              weight + i % shape.groups * groupWeights, y + i * outputs * outPlane, columns);
  }
}

template <class T>
void convTranspose(const ConvShape& shape, const T* x, const T* weight, const T* bias, T* y) {
  const Axes& axes = shape.axes;
  const int64_t inputs = shape.inChannels / shape.groups;
  const int64_t outputs = shape.outChannels / shape.groups;
  const int64_t taps = volume(axes, &Axis::kernel);
  const int64_t xPlane = volume(axes, &Axis::out);
  const int64_t yPlane = volume(axes, &Axis::in);
  const int64_t height = outputs * taps;
  fillWithBias(shape, bias, yPlane, y);
  std::vector<T> columns;
  for (int64_t i = 0; i < shape.batch * shape.groups; ++i) {
    columns.assign(height * xPlane, T{0});
    gemm(height, xPlane, inputs, {weight + i % shape.groups * inputs * height, 1, height},
         {x + i * inputs * xPlane, xPlane, 1}, columns.data(), xPlane);
    for (int64_t row = 0; row < height; ++row) {
      T* plane = y + (i * outputs + row / taps) * yPlane;
      const T* column = columns.data() + row * xPlane;
      forEachRun(axes, row % taps, 0, axes[0].out * axes[1].out,
                 [&](int64_t from, int64_t to, int64_t count) {
                   for (int64_t j = 0; j < count; ++j)
                     plane[to + j * axes[2].stride] += column[from + j];
                 });
    }
  }
}

template <class T>
void pool(Pooling pooling, int64_t planes, const Axes& axes, const T* x, T* y) {
  const int64_t inPlane = volume(axes, &Axis::in);
  const int64_t outPlane = volume(axes, &Axis::out);
  if (pooling == Pooling::Max) {
    std::fill_n(y, planes * outPlane, -std::numeric_limits<T>::infinity());
    for (int64_t i = 0; i < planes; ++i) {
      sweepPlane(axes, x + i * inPlane, y + i * outPlane,
                 [](T& best, T v, int64_t) { best = std::max(best, v); });
    }
    return;
  }
  // The divisors are the window sums of an image of ones, padded with ones if padding counts.
  Axes counted = axes;
  if (pooling == Pooling::AverageWithPadding) {
    for (Axis& axis : counted) {
      axis.in += axis.padBegin + axis.padEnd;
      axis.padBegin = axis.padEnd = 0;
    }
  }
  const auto add = [](T& sum, T v, int64_t) { sum += v; };
  std::vector<T> divisors(outPlane);
  sweepPlane(counted, std::vector<T>(volume(counted, &Axis::in), 1).data(), divisors.data(), add);
  std::fill_n(y, planes * outPlane, T{0});
  for (int64_t i = 0; i < planes; ++i) {
    sweepPlane(axes, x + i * inPlane, y + i * outPlane, add);
    for (int64_t j = 0; j < outPlane; ++j) y[i * outPlane + j] /= divisors[j];
  }
}

template void conv(const ConvShape&, const float*, const float*, const float*, float*);
template void conv(const ConvShape&, const double*, const double*, const double*, double*);
template void convTranspose(const ConvShape&, const float*, const float*, const float*, float*);
template void convTranspose(const ConvShape&, const double*, const double*, const double*, double*);
template void pool(Pooling, int64_t, const Axes&, const float*, float*);
template void pool(Pooling, int64_t, const Axes&, const double*, double*);

}  // namespace ceras::kernels
