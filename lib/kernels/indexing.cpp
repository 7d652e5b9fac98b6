#include <cmath>
#include <cstring>
#include <numeric>

#include "loops.hpp"

namespace ceras::kernels {
namespace {

/// Calls update(to, from, length) for each row of updates. Threads share the columns, so that each
/// element gets its updates in their order.
template <class Update>
void forEachUpdate(Context& context, const Scatter& work, const int64_t* rows,
                   const Update& update) {
  context.share(work.inner, work.count, [&](int64_t first, int64_t last, std::byte*) {
    for (int64_t i = 0; i < work.count; ++i)
      update(rows[i] * work.inner + first, i * work.inner + first, last - first);
  });
}

template <class T>
void combineUpdates(Context& context, const Scatter& work, const int64_t* rows, const T* updates,
                    T* y) {
  using W = Wrapping<T>;
  const auto with = [&](auto combine) {
    forEachUpdate(context, work, rows, [&](int64_t to, int64_t from, int64_t length) {
      std::transform(y + to, y + to + length, updates + from, y + to, combine);
    });
  };
  switch (work.operation) {
    case Scatter::Add: return with([](W a, W b) { return static_cast<T>(a + b); });
    case Scatter::Mul: return with([](W a, W b) { return static_cast<T>(a * b); });
    case Scatter::Max: return with([](T a, T b) { return std::isnan(a) | (a > b) ? a : b; });
    default: return with([](T a, T b) { return std::isnan(a) | (a < b) ? a : b; });
  }
}

/// The result is a heap of the best so far, the worst of them on top, until it is sorted.
template <class T>
void sortRow(const Sort& work, const T* x, int64_t* y) {
  const auto precedes = [x, descending = work.descending](int64_t a, int64_t b) {
    const T high = x[descending ? a : b];
    const T low = x[descending ? b : a];
    if (high < low || high > low) return high > low;
    return std::isnan(high) == std::isnan(low) ? a < b : std::isnan(high);
  };
  int64_t* const end = y + work.count;
  std::iota(y, end, 0);
  std::make_heap(y, end, precedes);
  for (int64_t i = work.count; i < work.length; ++i) {
    if (!precedes(i, *y)) continue;
    std::pop_heap(y, end, precedes);
    end[-1] = i;
    std::push_heap(y, end, precedes);
  }
  std::sort(y, end, precedes);
}

}  // namespace

void locate(Context& context, const Locate& work, const void* tuples, void* y) {
  const int inner = work.loops.count - 1;
  // At no cost it stays on the caller's thread, which is the only one that may throw.
  forEachRow<2>(context, work.loops, {&work.tuples, &work.origin}, 0,
                [&](int64_t done, const auto& at, int64_t count) {
                  for (int64_t i = 0; i < count; ++i) {
                    int64_t read = at[0] + i * work.tuples[inner];
                    int64_t offset = at[1] + i * work.origin[inner];
                    for (int axis = 0; axis < work.axes.count; ++axis, read += work.tupleStep) {
                      const int64_t index = static_cast<const int64_t*>(tuples)[read];
                      offset += checkedIndex(index, work.axes.sizes[axis]) * work.steps[axis];
                    }
                    static_cast<int64_t*>(y)[done + i] = offset;
                  }
                });
}

void scatter(Context& context, const Scatter& work, const void* x, const void* rows,
             const void* updates, void* y) {
  const int64_t size = work.elementSize;
  const auto* list = static_cast<const int64_t*>(rows);
  std::memcpy(y, x, work.size * work.inner * size);
  if (work.operation == Scatter::Replace) {
    return forEachUpdate(context, work, list, [&](int64_t to, int64_t from, int64_t length) {
      std::memcpy(static_cast<char*>(y) + to * size,
                  static_cast<const char*>(updates) + from * size, length * size);
    });
  }
  withNumber(work.type, [&](auto zero) {
    using T = decltype(zero);
    combineUpdates(context, work, list, static_cast<const T*>(updates), static_cast<T*>(y));
  });
}

void sort(Context& context, const Sort& work, const void* x, void* y) {
  const auto run = [&](auto zero) {
    context.share(work.rows, 4 * work.length, [&](int64_t row, int64_t last, std::byte*) {
      for (; row < last; ++row) {
        sortRow(work, static_cast<const decltype(zero)*>(x) + row * work.length,
                static_cast<int64_t*>(y) + row * work.count);
      }
    });
  };
  work.type == Type::UInt64 ? run(uint64_t{}) : withNumber(work.type, run);
}

}  // namespace ceras::kernels
