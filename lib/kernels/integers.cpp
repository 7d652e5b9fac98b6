// The element-wise parts of integer layers.
#include "loops.hpp"
#include "rounding.hpp"

namespace ceras::kernels {
namespace {

/// Calls `visit` with an int8_t or an int16_t.
template <class Visitor>
void withInteger(Type type, const Visitor& visit) {
  type == Type::Int8 ? visit(int8_t{}) : visit(int16_t{});
}

template <class T, class Y>
void rescaleRows(const Rescale& work, int64_t rows, const T* x, const int64_t* bias,
                 const int32_t* multipliers, const int32_t* shifts, Y* y) {
  const Ending ending = work.ending;
  const int64_t channels = work.channels;
  for (int64_t row = 0; row < rows; ++row, x += channels, y += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      y[c] = static_cast<Y>(end(ending, scale(static_cast<int64_t>(x[c]) + bias[c], multipliers[c],
                                              shifts[c], ending.rounding)));
    }
  }
}

template <class T, class Y>
void combineRow(const Combine work, const T* a, const T* b, Y* y, int64_t length) {
  const int64_t aStep = work.a[work.loops.count - 1];
  const int64_t bStep = work.b[work.loops.count - 1];
  const auto [m0, m1] = work.multipliers;
  for (int64_t i = 0; i < length; ++i) {
    const int64_t x0 = a[i * aStep] - work.zeros[0];
    const int64_t x1 = b[i * bStep] - work.zeros[1];
    y[i] = static_cast<Y>(
        end(work.ending, work.operation == Combine::Add
                             ? divide(x0 * m0 + x1 * m1, work.shift, work.ending.rounding)
                             : scale(x0 * x1, m0, work.shift, work.ending.rounding)));
  }
}

}  // namespace

void rescale(Context& context, const Rescale& work, const void* x, const void* bias,
             const void* multipliers, const void* shifts, void* y) {
  const auto run = [&](auto from) {
    withInteger(work.ending.type, [&](auto to) {
      context.share(work.rows, 4 * work.channels, [&](int64_t first, int64_t last, std::byte*) {
        rescaleRows(work, last - first,
                    static_cast<const decltype(from)*>(x) + first * work.channels,
                    static_cast<const int64_t*>(bias), static_cast<const int32_t*>(multipliers),
                    static_cast<const int32_t*>(shifts),
                    static_cast<decltype(to)*>(y) + first * work.channels);
      });
    });
  };
  work.type == Type::Int8 || work.type == Type::Int16 ? withInteger(work.type, run)
                                                      : withFloat(work.type, run);
}

void combine(Context& context, const Combine& work, const void* a, const void* b, void* y) {
  withInteger(work.type, [&](auto from) {
    withInteger(work.ending.type, [&](auto to) {
      using T = decltype(from);
      forEachRow<2>(context, work.loops, {&work.a, &work.b}, 4,
                    [&](int64_t done, const std::array<int64_t, 2>& at, int64_t length) {
                      combineRow(work, static_cast<const T*>(a) + at[0],
                                 static_cast<const T*>(b) + at[1],
                                 static_cast<decltype(to)*>(y) + done, length);
                    });
    });
  });
}

void lookup(Context& context, const Lookup& work, const void* x, const void* table, void* y) {
  withInteger(work.from, [&](auto from) {
    withInteger(work.to, [&](auto to) {
      using T = decltype(from);
      using Y = decltype(to);
      context.share(work.count, 1, [=](int64_t first, int64_t last, std::byte*) {
        std::transform(static_cast<const T*>(x) + first, static_cast<const T*>(x) + last,
                       static_cast<Y*>(y) + first, [=](T q) {
                         return static_cast<const Y*>(
                             table)[std::clamp<int64_t>(q - work.lowest, 0, work.entries - 1)];
                       });
      });
    });
  });
}

}  // namespace ceras::kernels
