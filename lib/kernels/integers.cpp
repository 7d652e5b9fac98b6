// Integer layers: shares the work out, and calls the vectorized code where that serves.
#include "integer_layout.hpp"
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
  const Epilogue epilogue = work.epilogue;
  const int64_t channels = work.channels;
  for (int64_t row = 0; row < rows; ++row, x += channels, y += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      y[c] = static_cast<Y>(end(epilogue, scale(static_cast<int64_t>(x[c]) + bias[c],
                                                multipliers[c], shifts[c], epilogue.rounding)));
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
    const Rounding rounding = work.epilogue.rounding;
    y[i] = static_cast<Y>(end(
        work.epilogue,
        work.operation == Combine::Add   ? divide(x0 * m0 + x1 * m1, work.shift, rounding)
        : work.operation == Combine::Mul ? scale(x0 * x1, m0, work.shift, rounding)
                                         : scale(stagedTerm(work, 0, x0) + stagedTerm(work, 1, x1),
                                                 work.sumMultiplier, work.shift, rounding)));
  }
}

void softmaxRow(const int8_t* x, const int32_t* powers, int8_t* y, int64_t length) {
  constexpr int64_t kSumBits = 12;
  const int8_t most = *std::max_element(x, x + length);
  int64_t sum = 0;
  for (int64_t i = 0; i < length; ++i)
    sum += divide(powers[most - x[i]], kSumBits, Rounding::HalfAway);
  // The sum is 2^whole * (1 + x).
  int64_t whole = 0;
  while (sum >> (32 - kSumBits + whole) > 0) ++whole;
  const int64_t fraction = (sum << kSumBits >> whole) & INT32_MAX;
  const int64_t reciprocal = std::min<int64_t>(2 * twiceOverOnePlus(fraction), INT32_MAX);
  for (int64_t i = 0; i < length; ++i) {
    const int64_t share = divide(reciprocal * powers[most - x[i]], 31, Rounding::HalfUp);
    y[i] = static_cast<int8_t>(
        std::clamp<int64_t>(divide(share, std::min(whole + 23, kMostShift), Rounding::HalfAway), 0,
                            255) +
        INT8_MIN);
  }
}

int64_t bytesOf(Type type) { return type == Type::Int8 ? 1 : 2; }

bool fitsVectors(const Combine& work) {
  const int inner = work.loops.count - 1;
  const bool fits =
      work.operation == Combine::StagedAdd
          ? work.type == Type::Int8 && work.multipliers[0] >= 0 && work.sumMultiplier >= 0 &&
                std::min({work.termShifts[0], work.termShifts[1], work.shift}) >= kFirstStage
          : work.operation == Combine::Add || work.type == Type::Int8 ||
                std::abs(work.multipliers[0]) < 1 << 29;
  return fits && work.shift >= 0 && (work.a[inner] | work.b[inner]) >> 1 == 0;
}

void combineOnVectors(Context& context, const Combine& work, const char* a, const char* b,
                      char* y) {
  const int inner = work.loops.count - 1;
  const int outer = std::max(inner - 1, 0);
  const int64_t length = inner > 0 ? work.loops.sizes[inner] : 1;
  const int64_t size = bytesOf(work.type);
  forEachRow<2>(context, {outer + 1, work.loops.sizes}, {&work.a, &work.b}, divideUp(length, 2),
                [&](int64_t done, const std::array<int64_t, 2>& at, int64_t count) {
                  integerKernels().combine(work, {a + at[0] * size,
                                                  b + at[1] * size,
                                                  y + done * length * bytesOf(work.epilogue.type),
                                                  inner > 0 ? count : 1,
                                                  inner > 0 ? length : count,
                                                  {work.a[outer], work.b[outer]},
                                                  {work.a[inner], work.b[inner]}});
                });
}

}  // namespace

size_t scratchBytes(const IntegerConv& work) {
  return IntegerScratch(work, IntegerLayout(work)).bytes;
}

void integerConv(Context& context, const IntegerConv& work, const void* x, const void* packed,
                 const void* channels, const void* table, void* y) {
  const IntegerLayout layout(work);
  const int64_t lines = work.batch * work.axes[1].out;
  const int64_t pixels = lines * work.axes[2].out;
  const bool depthwise = work.method == IntegerConv::Depthwise;
  const ConvSplit split(context.threads(), layout.groups, lines, layout.outputs, pixels,
                        depthwise ? 0 : layout.quads * kQuad);
  const int64_t cost =
      pixels * layout.paddedOutputs / kPanel * (depthwise ? 10 : layout.quads + 4) / split.parts;
  context.share(layout.groups * split.parts, cost,
                [&](int64_t first, int64_t last, std::byte* scratch) {
                  for (int64_t task = first; task < last; ++task)
                    integerKernels().conv({work, layout, split[task], x, packed, channels,
                                           static_cast<const int8_t*>(table), y, scratch});
                });
}

void peak(Context& context, const Peak& work, const void* x, void* y) {
  const int64_t cost =
      work.axes[2].out * divideUp(work.channels, 32) * (volume(work.axes, &Axis::kernel) + 8);
  context.share(work.batch * work.axes[1].out, cost, [&](int64_t first, int64_t last, std::byte*) {
    for (int64_t line = first; line < last; ++line) integerKernels().peak(work, line, x, y);
  });
}

void total(Context& context, const Total& work, const void* x, void* y) {
  const int64_t blocks = divideUp(work.inner, kPanel);
  context.share(work.outer * blocks, work.length, [&](int64_t at, int64_t last, std::byte*) {
    for (; at < last; at += blocks - at % blocks) {
      const int64_t first = at % blocks * kPanel;
      integerKernels().total(
          work, std::min(work.inner - first, (last - at) * kPanel),
          static_cast<const char*>(x) +
              (at / blocks * work.length * work.inner + first) * bytesOf(work.type),
          static_cast<int32_t*>(y) + at / blocks * work.inner + first);
    }
  });
}

void integerSoftmax(Context& context, const IntegerSoftmax& work, const void* x, const void* powers,
                    void* y) {
  context.share(work.rows, 8 * work.length + 32, [&](int64_t first, int64_t last, std::byte*) {
    for (int64_t at = first * work.length; at < last * work.length; at += work.length)
      softmaxRow(static_cast<const int8_t*>(x) + at, static_cast<const int32_t*>(powers),
                 static_cast<int8_t*>(y) + at, work.length);
  });
}

void quantize(Context& context, const Quantize& work, const void* x, void* y) {
  context.share(work.count, 1, [&](int64_t first, int64_t last, std::byte*) {
    integerKernels().quantize({last - first, work.scale, work.epilogue},
                              static_cast<const float*>(x) + first,
                              static_cast<char*>(y) + first * bytesOf(work.epilogue.type));
  });
}

void dequantize(Context& context, const Dequantize& work, const void* x, void* y) {
  context.share(work.count, 1, [&](int64_t first, int64_t last, std::byte*) {
    integerKernels().dequantize({work.type, last - first, work.scale, work.zero},
                                static_cast<const char*>(x) + first * bytesOf(work.type),
                                static_cast<float*>(y) + first);
  });
}

void rescale(Context& context, const Rescale& work, const void* x, const void* bias,
             const void* multipliers, const void* shifts, void* y) {
  const auto run = [&](auto from) {
    withInteger(work.epilogue.type, [&](auto to) {
      context.share(work.rows, 4 * work.channels, [&](int64_t first, int64_t last, std::byte*) {
        rescaleRows(work, last - first,
                    static_cast<const decltype(from)*>(x) + first * work.channels,
                    static_cast<const int64_t*>(bias), static_cast<const int32_t*>(multipliers),
                    static_cast<const int32_t*>(shifts),
                    static_cast<decltype(to)*>(y) + first * work.channels);
      });
    });
  };
  work.type == Type::Int32 ? run(int32_t{}) : withFloat(work.type, run);
}

void combine(Context& context, const Combine& work, const void* a, const void* b, void* y) {
  if (fitsVectors(work))
    return combineOnVectors(context, work, static_cast<const char*>(a), static_cast<const char*>(b),
                            static_cast<char*>(y));
  withInteger(work.type, [&](auto from) {
    withInteger(work.epilogue.type, [&](auto to) {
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
  if (work.from == Type::Int8 && work.to == Type::Int8 && work.entries == 256) {
    return context.share(divideUp(work.count, 64), 8, [&](int64_t first, int64_t last, std::byte*) {
      integerKernels().lookup(
          static_cast<const int8_t*>(table), static_cast<const int8_t*>(x) + 64 * first,
          static_cast<int8_t*>(y) + 64 * first, std::min(64 * last, work.count) - 64 * first);
    });
  }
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
