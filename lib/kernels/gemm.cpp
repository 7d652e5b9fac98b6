// A packed, cache-blocked matrix product. The tile is written with the compiler's vector types,
// so one source serves SSE, AVX2 and NEON.
#include <algorithm>
#include <cstring>

#include "kernels/kernels.hpp"

namespace ceras::kernels {
namespace {

constexpr int64_t kTileRows = 6;
constexpr int64_t kDepthBlock = 256;
constexpr int64_t kColumnBlock = 512;

/// Copies `width` lanes of `depth` values each, so that the tile reads memory in order.
/// Lanes from `lanes` on are zero.
template <class T>
void pack(const T* source, int64_t laneStride, int64_t depthStride, int64_t lanes, int64_t width,
          int64_t depth, T* packed) {
  if (lanes < width) std::fill_n(packed, width * depth, T{0});
  if (laneStride == 1) {
    for (int64_t p = 0; p < depth; ++p)
      std::copy_n(source + p * depthStride, lanes, packed + p * width);
    return;
  }
  for (int64_t lane = 0; lane < lanes; ++lane) {
    for (int64_t p = 0; p < depth; ++p)
      packed[p * width + lane] = source[lane * laneStride + p * depthStride];
  }
}

template <class T>
struct Tile {
  const T* a;
  const T* b;
  int64_t depth;
  T* c;
  int64_t cStride;
  int64_t rows;
  int64_t columns;
};

/// Accumulates kTileRows by two vectors in registers.
template <class Vector, class T>
__attribute__((always_inline)) inline void multiplyTile(const Tile<T>& tile) {
  constexpr int64_t kLanes = sizeof(Vector) / sizeof(T);
  std::array<Vector, 2 * kTileRows> sums{};
  for (int64_t p = 0; p < tile.depth; ++p) {
    Vector left;
    Vector right;
    std::memcpy(&left, tile.b + p * 2 * kLanes, sizeof left);
    std::memcpy(&right, tile.b + (p * 2 + 1) * kLanes, sizeof right);
#pragma GCC unroll 6
    for (int64_t row = 0; row < kTileRows; ++row) {
      const T factor = tile.a[p * kTileRows + row];
      sums[2 * row] += factor * left;
      sums[2 * row + 1] += factor * right;
    }
  }
  std::array<T, 2 * kLanes * kTileRows> result;
  std::memcpy(result.data(), sums.data(), sizeof sums);
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.columns; ++column)
      tile.c[row * tile.cStride + column] += result[row * 2 * kLanes + column];
  }
}

template <class T>
struct TileKernel {
  int64_t columns;
  void (*multiply)(const Tile<T>&);
};

using Float4 = float __attribute__((vector_size(16)));
using Double2 = double __attribute__((vector_size(16)));

void multiplyFloats(const Tile<float>& tile) { multiplyTile<Float4>(tile); }
void multiplyDoubles(const Tile<double>& tile) { multiplyTile<Double2>(tile); }

#if defined(__x86_64__)
using Float8 = float __attribute__((vector_size(32)));

__attribute__((target("avx2"))) void multiplyFloatsAvx2(const Tile<float>& tile) {
  multiplyTile<Float8>(tile);
}
#endif

TileKernel<float> bestFloatKernel() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return {16, multiplyFloatsAvx2};
#endif
  return {8, multiplyFloats};
}

template <class T>
void blockedGemm(TileKernel<T> kernel, int64_t m, int64_t n, int64_t k, MatrixView<T> a,
                 MatrixView<T> b, T* c, int64_t cStride) {
  thread_local std::vector<T> packedA(kTileRows * kDepthBlock);
  thread_local std::vector<T> packedB(kColumnBlock * kDepthBlock);
  for (int64_t first = 0; first < n; first += kColumnBlock) {
    const int64_t columns = std::min(kColumnBlock, n - first);
    for (int64_t p = 0; p < k; p += kDepthBlock) {
      const int64_t depth = std::min(kDepthBlock, k - p);
      for (int64_t j = 0; j < columns; j += kernel.columns) {
        pack(b.data + p * b.rowStride + (first + j) * b.columnStride, b.columnStride, b.rowStride,
             std::min(kernel.columns, columns - j), kernel.columns, depth, &packedB[j * depth]);
      }
      for (int64_t i = 0; i < m; i += kTileRows) {
        const int64_t rows = std::min(kTileRows, m - i);
        pack(a.data + i * a.rowStride + p * a.columnStride, a.rowStride, a.columnStride, rows,
             kTileRows, depth, packedA.data());
        for (int64_t j = 0; j < columns; j += kernel.columns) {
          kernel.multiply({packedA.data(), &packedB[j * depth], depth, c + i * cStride + first + j,
                           cStride, rows, std::min(kernel.columns, columns - j)});
        }
      }
    }
  }
}

}  // namespace

void gemm(int64_t m, int64_t n, int64_t k, MatrixView<float> a, MatrixView<float> b, float* c,
          int64_t cStride) {
  blockedGemm(bestFloatKernel(), m, n, k, a, b, c, cStride);
}

void gemm(int64_t m, int64_t n, int64_t k, MatrixView<double> a, MatrixView<double> b, double* c,
          int64_t cStride) {
  blockedGemm<double>({4, multiplyDoubles}, m, n, k, a, b, c, cStride);
}

}  // namespace ceras::kernels
