// What the plain kernels share: walking nested loops, and choosing code by element type.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>

#include "kernels.hpp"

namespace ceras::kernels {

inline int64_t iterations(const Loops& loops) {
  int64_t count = 1;
  for (int axis = 0; axis < loops.count; ++axis) count *= loops.sizes[axis];
  return count;
}

/// Calls row(done, offsets, length) for each stretch of the innermost loop. `done` iterations come
/// before it, and `offsets` say where it starts in each array. An iteration takes `cost` cycles.
template <size_t Arrays, class Row>
void forEachRow(Context& context, const Loops& loops, std::array<const Strides*, Arrays> strides,
                int64_t cost, const Row& row) {
  const int inner = loops.count - 1;
  context.share(iterations(loops), cost, [&](int64_t done, int64_t last, std::byte*) {
    std::array<int64_t, kMaxLoops> index{};
    std::array<int64_t, Arrays> offsets{};
    const auto advance = [&](int axis, int64_t steps) {
      index[axis] += steps;
      for (size_t i = 0; i < Arrays; ++i) offsets[i] += steps * (*strides[i])[axis];
    };
    int64_t rest = done;
    for (int axis = inner; axis >= 0; rest /= loops.sizes[axis--])
      advance(axis, rest % loops.sizes[axis]);
    while (done < last) {
      const int64_t length = std::min(loops.sizes[inner] - index[inner], last - done);
      row(done, offsets, length);
      done += length;
      advance(inner, length);
      for (int axis = inner; axis > 0 && index[axis] == loops.sizes[axis]; --axis) {
        advance(axis, -index[axis]);
        advance(axis - 1, 1);
      }
    }
  });
}

[[noreturn]] inline void refuseIndex(int64_t index, int64_t size) {
  throw std::domain_error("index " + std::to_string(index) + " is outside an axis of " +
                          std::to_string(size));
}

/// An index that may count from the end, counted from the front.
inline int64_t checkedIndex(int64_t index, int64_t size) {
  if (index < -size || index >= size) refuseIndex(index, size);
  return index < 0 ? index + size : index;
}

/// Calls `visit` with a float or a double.
template <class Visitor>
void withFloat(Type type, const Visitor& visit) {
#if !defined(CERAS_WITHOUT_FLOAT64)  // Generated code leaves it out where it can.
  if (type == Type::Float64) return visit(double{});
#endif
  if (type == Type::Float32) return visit(float{});
  throw std::domain_error("a kernel got the element type " +
                          std::to_string(static_cast<int>(type)) +
                          ", which it does not compute in");
}

/// Calls `visit` with a float, a double or an int64_t.
template <class Visitor>
void withNumber(Type type, const Visitor& visit) {
  if (type == Type::Int64) return visit(int64_t{});
  withFloat(type, visit);
}

/// The type to add and multiply in. Integers wrap.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

}  // namespace ceras::kernels
