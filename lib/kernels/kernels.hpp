// Numeric kernels on row-major arrays, in C++17 and on the standard library alone.
// The templates exist for float and double. Only float picks its code by CPU; double gives the
// same bytes everywhere, so constant folding uses it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ceras::kernels {

struct Activation {
  enum Kind {
    None,
    Relu,
    Clip,  // alpha and beta are the bounds.
    LeakyRelu,
    Sigmoid,
    Tanh,
    Swish,
    HardSwish,
    HardSigmoid,
    Gelu,
    GeluTanh,
    Elu,
    Selu,  // beta is gamma.
    Celu,
    Softplus,
    Softsign,
    Mish,
  };
  Kind kind = None;
  float alpha = 0;
  float beta = 0;
};

/// `x` and `y` may be the same array.
template <class T>
void activate(const Activation& activation, const T* x, T* y, int64_t count);

/// A matrix with any strides, so that a transpose costs nothing.
template <class T>
struct MatrixView {
  const T* data;
  int64_t rowStride;
  int64_t columnStride;
};

/// c[m, n] += a[m, k] * b[k, n], where the rows of c are `cStride` apart.
void gemm(int64_t m, int64_t n, int64_t k, MatrixView<float> a, MatrixView<float> b, float* c,
          int64_t cStride);
void gemm(int64_t m, int64_t n, int64_t k, MatrixView<double> a, MatrixView<double> b, double* c,
          int64_t cStride);

/// How a window slides along one axis. Output position o reads the input at
/// o * stride - padBegin + tap * dilation.
struct Axis {
  int64_t in = 1;
  int64_t out = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padBegin = 0;
  int64_t padEnd = 0;
};

/// Depth, height and width; fewer axes are padded at the front.
using Axes = std::array<Axis, 3>;

struct ConvShape {
  int64_t batch;
  int64_t inChannels;
  int64_t outChannels;
  int64_t groups;
  Axes axes;
};

/// `bias` may be null.
template <class T>
void conv(const ConvShape& shape, const T* x, const T* weight, const T* bias, T* y);
/// `shape.axes` describe the convolution that this is the transpose of, so `in` is y's size.
template <class T>
void convTranspose(const ConvShape& shape, const T* x, const T* weight, const T* bias, T* y);

enum class Pooling { Max, Average, AverageWithPadding };
template <class T>
void pool(Pooling pooling, int64_t planes, const Axes& axes, const T* x, T* y);

/// For each axis of a result, the offset in the source of each position; kFill for none.
using OffsetTables = std::vector<std::vector<int64_t>>;
inline constexpr int64_t kFill = -1;

/// y[i, j, ...] = x[tables[0][i] + tables[1][j] + ...], or `*fill` where an offset is kFill.
/// Transpose, Slice, Pad, Tile, Expand and Gather differ only in their tables.
void gather(const OffsetTables& tables, size_t elementSize, const void* x, const void* fill,
            void* y);

}  // namespace ceras::kernels
