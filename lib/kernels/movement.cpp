#include <cstring>
#include <utility>

#include "loops.hpp"
#include "targets.hpp"

namespace ceras::kernels {
namespace {

/// Rows and columns of elements. Steps are in bytes.
struct Plane {
  const char* x;
  char* y;
  struct Direction {
    int64_t count;
    int64_t xStep;
    int64_t yStep;
  } rows, columns;
};

/// Sixteen bytes of elements of `Size` bytes.
template <int64_t Size>
struct Line {
  using Element = std::conditional_t<Size == 1, uint8_t, uint32_t>;
  typedef Element Vector __attribute__((vector_size(16)));  // NOLINT(modernize-use-using)
  static constexpr int kCount = 16 / Size;

  /// The elements of both in turn, from the one numbered `First` on.
  template <int First, int... I>
  static Vector zip(Vector a, Vector b, std::integer_sequence<int, I...> /*lanes*/) {
#if defined(__clang__)
    return __builtin_shufflevector(a, b, (First + I / 2 + I % 2 * kCount)...);
#else
    return __builtin_shuffle(a, b, Vector{(First + I / 2 + I % 2 * kCount)...});
#endif
  }

  /// kCount pixels from up to four planes. Each is written as four elements, in their order.
  static void interleave(const char* x, int64_t xStep, int64_t planes, char* y, int64_t yStep) {
    constexpr std::make_integer_sequence<int, kCount> kLanes;
    Vector in[4];
#pragma GCC unroll 4
    for (int64_t i = 0; i < 4; ++i) std::memcpy(&in[i], x + std::min(i, planes - 1) * xStep, 16);
    const Vector even[2]{zip<0>(in[0], in[2], kLanes), zip<kCount / 2>(in[0], in[2], kLanes)};
    const Vector odd[2]{zip<0>(in[1], in[3], kLanes), zip<kCount / 2>(in[1], in[3], kLanes)};
    const Vector pixels[4]{
        zip<0>(even[0], odd[0], kLanes), zip<kCount / 2>(even[0], odd[0], kLanes),
        zip<0>(even[1], odd[1], kLanes), zip<kCount / 2>(even[1], odd[1], kLanes)};
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i)
      std::memcpy(y + i * yStep, reinterpret_cast<const char*>(pixels) + i * 4 * Size, 4 * Size);
  }

  /// kCount pairs from two planes.
  static void pair(const char* x, int64_t xStep, char* y) {
    constexpr std::make_integer_sequence<int, kCount> kLanes;
    Vector a, b;
    std::memcpy(&a, x, 16);
    std::memcpy(&b, x + xStep, 16);
    const Vector pairs[2]{zip<0>(a, b, kLanes), zip<kCount / 2>(a, b, kLanes)};
    std::memcpy(y, &pairs[0], 16);
    std::memcpy(y + 16, &pairs[1], 16);
  }

  /// A square of kCount lines, by zipping its halves again and again.
  static void transpose(const char* x, int64_t xStep, char* y, int64_t yStep) {
    constexpr std::make_integer_sequence<int, kCount> kLanes;
    Vector lines[kCount];
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) std::memcpy(&lines[i], x + i * xStep, 16);
#pragma GCC unroll 4
    for (int round = 0; round < (Size == 1 ? 4 : 2); ++round) {
      Vector zipped[kCount];
#pragma GCC unroll 8
      for (int i = 0; i < kCount / 2; ++i) {
        zipped[2 * i] = zip<0>(lines[i], lines[i + kCount / 2], kLanes);
        zipped[2 * i + 1] = zip<kCount / 2>(lines[i], lines[i + kCount / 2], kLanes);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kCount; ++i) lines[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) std::memcpy(y + i * yStep, &lines[i], 16);
  }
};

/// In squares, of which the last may overlap others. Returns false unless that serves the plane.
template <int64_t Size>
bool transposePlane(const Plane& plane) {
  constexpr int64_t kSide = Line<Size>::kCount;
  constexpr int64_t kStrip = 64;
  const Plane::Direction rows = plane.rows;
  const Plane::Direction columns = plane.columns;
  if (rows.xStep != Size || columns.yStep != Size || std::min(rows.count, columns.count) < kSide)
    return false;
  for (int64_t first = 0; first < columns.count; first += kStrip) {
    for (int64_t i = 0; i < rows.count; i += kSide) {
      const int64_t row = std::min(i, rows.count - kSide);
      for (int64_t j = first; j < std::min(first + kStrip, columns.count); j += kSide) {
        const int64_t column = std::min(j, columns.count - kSide);
        Line<Size>::transpose(plane.x + row * Size + column * columns.xStep, columns.xStep,
                              plane.y + row * rows.yStep + column * Size, rows.yStep);
      }
    }
  }
  return true;
}

/// The few colours of an image, from planes to pixels. Leaves `plane` with the last pixels, which
/// have no neighbour to write over.
template <int64_t Size>
void interleavePlanes(Plane& plane) {
  constexpr int64_t kSide = Line<Size>::kCount;
  const Plane::Direction columns = plane.columns;
  if (plane.rows.xStep != Size || columns.yStep != Size || columns.count < 2 || columns.count > 4 ||
      plane.rows.yStep != columns.count * Size)
    return;
  const char* x = plane.x;
  char* y = plane.y;
  int64_t left = plane.rows.count;
  if (columns.count == 2 && left >= kSide) {  // A shuffle of channels.
    const int64_t last = (left - kSide) * Size;
#pragma GCC unroll 2
    for (int64_t at = 0; at < last; at += 16) Line<Size>::pair(x + at, columns.xStep, y + 2 * at);
    Line<Size>::pair(x + last, columns.xStep, y + 2 * last);
    left = 0;
  }
  for (; left > kSide; left -= kSide, x += 16, y += 16 * columns.count)
    Line<Size>::interleave(x, columns.xStep, columns.count, y, columns.count * Size);
  plane = {x, y, {left, Size, plane.rows.yStep}, columns};
}

/// Rows of too few bytes for a call of memcpy to pay. The last chunk may overlap.
template <int64_t Chunk = 32>
void copyShortRows(const Plane& plane, int64_t bytes) {
  if constexpr (Chunk > 2) {
    if (bytes < Chunk) return copyShortRows<Chunk / 2>(plane, bytes);
  }
  // NOLINTNEXTLINE(modernize-use-using): GCC needs it so.
  typedef char Vector __attribute__((vector_size(Chunk), aligned(1), may_alias));
  const Plane::Direction rows = plane.rows;
  const char* x = plane.x;
  char* y = plane.y;
  const auto move = [&](int64_t at) {
    *reinterpret_cast<Vector*>(y + at) = *reinterpret_cast<const Vector*>(x + at);
  };
  const auto eachRow = [&](const auto& moveRow) {
#pragma GCC unroll 2
    for (int64_t row = 0; row < rows.count; ++row, x += rows.xStep, y += rows.yStep) moveRow();
  };
  if (bytes == Chunk) return eachRow([&] { move(0); });
  if (bytes <= 2 * Chunk) return eachRow([&] { move(0), move(bytes - Chunk); });
  eachRow([&] {
    for (int64_t at = 0; at < bytes - Chunk; at += Chunk) move(at);
    move(bytes - Chunk);
  });
}

constexpr int64_t kShortRow = 256;

/// Writes one element of `size` bytes all over rows of `bytes`.
void fillRows(Plane plane, int64_t size, int64_t bytes) {
  char pattern[kShortRow];
  for (int64_t at = 0; at < std::min(bytes, kShortRow); at += size)
    std::memcpy(pattern + at, plane.x, size);
  plane.x = pattern;
  const int64_t length = std::min(bytes, kShortRow);
  char* const first = plane.y;
  for (int64_t at = 0; at < bytes; at += length) {
    plane.y = first + std::min(at, bytes - length);
    copyShortRows(plane, length);
  }
}

/// In strips, so that a transpose uses each cache line whole. A constant size makes plain moves.
template <class Size>
void copyPlane(Plane plane, Size size) {
  constexpr int64_t kStrip = 64;
  if (plane.columns.count < 8 && plane.rows.count > plane.columns.count)
    std::swap(plane.rows, plane.columns);
  const Plane::Direction rows = plane.rows;
  const Plane::Direction columns = plane.columns;
  for (int64_t first = 0; first < columns.count; first += kStrip) {
    const int64_t count = std::min(kStrip, columns.count - first);
    for (int64_t row = 0; row < rows.count; ++row) {
      const char* from = plane.x + row * rows.xStep + first * columns.xStep;
      char* to = plane.y + row * rows.yStep + first * columns.yStep;
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i)
        std::memcpy(to + i * columns.yStep, from + i * columns.xStep, size);
    }
  }
}

template <class Visitor>
void withSize(int64_t size, const Visitor& visit) {
  if (size == 1) return visit(std::integral_constant<int64_t, 1>());
  if (size == 2) return visit(std::integral_constant<int64_t, 2>());
  if (size == 4) return visit(std::integral_constant<int64_t, 4>());
  if (size == 8) return visit(std::integral_constant<int64_t, 8>());
  visit(size);
}

}  // namespace

void copy(Context& context, const Copy& work, const void* x, void* y) {
  const int64_t size = work.elementSize;
  const int inner = work.loops.count - 1;
  const bool contiguous = work.from[inner] == 1 && work.to[inner] == 1;
  const bool fills = work.from[inner] == 0 && work.to[inner] == 1 &&
                     work.from[std::max(inner - 1, 0)] == 0 && kShortRow % size == 0 &&
                     work.loops.sizes[inner] > 1;
  // Unless long rows are copied whole, the innermost loop is left to copyPlane.
  const int64_t rowBytes = work.loops.sizes[inner] * size;
  const bool planes = inner > 0 && (!contiguous || rowBytes <= kShortRow);
  const Loops loops{work.loops.count - (planes ? 1 : 0), work.loops.sizes};
  const Plane::Direction columns{planes ? work.loops.sizes[inner] : 1, work.from[inner] * size,
                                 work.to[inner] * size};
  const int row = loops.count - 1;
  forEachRow<2>(
      context, loops, {&work.from, &work.to}, columns.count,
      [&](int64_t, const auto& at, int64_t count) {
        Plane plane{static_cast<const char*>(x) + at[0] * size,
                    static_cast<char*>(y) + at[1] * size,
                    {count, work.from[row] * size, work.to[row] * size},
                    columns};
        if (contiguous && !planes) return void(std::memcpy(plane.y, plane.x, count * size));
        if (contiguous && rowBytes > 1)
          return withWideVectors([&] { copyShortRows(plane, rowBytes); });
        if (fills && planes) return fillRows(plane, size, rowBytes);
        if (fills && count > 1)
          return fillRows({plane.x, plane.y, {1, 0, 0}, {}}, size, count * size);
        if ((size == 1 && transposePlane<1>(plane)) || (size == 4 && transposePlane<4>(plane)))
          return;
        if (size == 1) interleavePlanes<1>(plane);
        if (size == 4) interleavePlanes<4>(plane);
        if (plane.rows.count > 0) withSize(size, [&](auto bytes) { copyPlane(plane, bytes); });
      });
}

void choose(Context& context, const Choose& work, const void* condition, const void* a,
            const void* b, void* y) {
  const int inner = work.loops.count - 1;
  withSize(work.elementSize, [&](auto size) {
    forEachRow<3>(context, work.loops, {&work.condition, &work.a, &work.b}, 2,
                  [&](int64_t done, const auto& at, int64_t count) {
                    for (int64_t i = 0; i < count; ++i) {
                      const char* chosen =
                          static_cast<const char*>(condition)[at[0] + i * work.condition[inner]] !=
                                  0
                              ? static_cast<const char*>(a) + (at[1] + i * work.a[inner]) * size
                              : static_cast<const char*>(b) + (at[2] + i * work.b[inner]) * size;
                      std::memmove(static_cast<char*>(y) + (done + i) * size, chosen, size);
                    }
                  });
  });
}

void take(Context& context, const Take& work, const void* x, const void* indices, void* y) {
  const auto* list = static_cast<const int64_t*>(indices);
  for (int64_t i = 0; i < work.count; ++i) checkedIndex(list[i], work.size);
  withSize(work.inner * work.elementSize, [&](auto bytes) {
    context.share(work.outer * work.count, work.inner, [&](int64_t at, int64_t last, std::byte*) {
      for (int64_t outer = at / work.count, i = at % work.count; at < last; ++outer, i = 0) {
        const char* block = static_cast<const char*>(x) + outer * work.size * bytes;
        for (; i < work.count && at < last; ++i, ++at) {
          const int64_t index = list[i] < 0 ? list[i] + work.size : list[i];
          std::memcpy(static_cast<char*>(y) + at * bytes, block + index * bytes, bytes);
        }
      }
    });
  });
}

}  // namespace ceras::kernels
