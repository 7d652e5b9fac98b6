#include <cstring>

#include "loops.hpp"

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
  if (size == 4) return visit(std::integral_constant<int64_t, 4>());
  visit(size);
}

}  // namespace

void copy(Context& context, const Copy& work, const void* x, void* y) {
  const int64_t size = work.elementSize;
  const int inner = work.loops.count - 1;
  const bool contiguous = work.from[inner] == 1 && work.to[inner] == 1;
  // Unless rows are copied whole, the innermost loop is left to copyPlane.
  const bool planes = !contiguous && inner > 0;
  const Loops loops{work.loops.count - (planes ? 1 : 0), work.loops.sizes};
  const Plane::Direction columns{planes ? work.loops.sizes[inner] : 1, work.from[inner] * size,
                                 work.to[inner] * size};
  const int row = loops.count - 1;
  forEachRow<2>(context, loops, {&work.from, &work.to}, columns.count,
                [&](int64_t, const auto& at, int64_t count) {
                  const Plane plane{static_cast<const char*>(x) + at[0] * size,
                                    static_cast<char*>(y) + at[1] * size,
                                    {count, work.from[row] * size, work.to[row] * size},
                                    columns};
                  if (contiguous) return void(std::memcpy(plane.y, plane.x, count * size));
                  withSize(size, [&](auto bytes) { copyPlane(plane, bytes); });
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
