// What the integer kernels need of AVX-512 with VNNI; integer_sse2.hpp explains each.

inline __m512i raw(Ints v) { return bitsAs<__m512i>(v); }
inline uint64_t firstOf(int64_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

inline Ints widened(const int8_t* x) {
  return bitsAs<Ints>(_mm512_cvtepi8_epi32(loadAs<__m128i>(x)));
}
inline Ints widened(const int8_t* x, int64_t count) {
  return bitsAs<Ints>(_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(firstOf(count), x)));
}
inline Ints widened(const int16_t* x, int64_t count) {
  return bitsAs<Ints>(_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(firstOf(count), x)));
}

inline void narrow(Ints v, int8_t* y, int64_t count) {
  _mm_mask_storeu_epi8(y, firstOf(count), _mm512_cvtepi32_epi8(raw(v)));
}
inline void narrow(Ints v, int16_t* y, int64_t count) {
  _mm256_mask_storeu_epi16(y, firstOf(count), _mm512_cvtepi32_epi16(raw(v)));
}

// With the intrinsics for these two, GCC copies every sum in every step.
inline Ints factorOf(Ints w) { return w & 0xFFFF; }
inline Ints multiplyAdd(Ints sum, Ints x, Ints w) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
  return sum;
}

inline Pairs multiplyLow(Pairs a, Pairs b) {
  return bitsAs<Pairs>(_mm512_mul_epu32(bitsAs<__m512i>(a), bitsAs<__m512i>(b)));
}

/// VBMI's VPERMI2B looks 7 bits up at once.
inline int64_t lookUpVectors(const int8_t* table, const int8_t* x, int8_t* y, int64_t count) {
  if (cpuLevel() < Level::Avx512Vbmi) return integers_avx2::lookUpVectors(table, x, y, count);
  const auto pieces = loadAs<std::array<Ints, 4>>(table);
  for (int64_t at = 0; at < count; at += 64) {
    const __m512i q = _mm512_maskz_loadu_epi8(firstOf(count - at), x + at);
    __m512i negative = q;
    __m512i positive = q;
    asm("vpermi2b %2, %1, %0" : "+v"(negative) : "v"(pieces[0]), "v"(pieces[1]));
    asm("vpermi2b %2, %1, %0" : "+v"(positive) : "v"(pieces[2]), "v"(pieces[3]));
    _mm512_mask_storeu_epi8(y + at, firstOf(count - at),
                            _mm512_mask_mov_epi8(positive, _mm512_movepi8_mask(q), negative));
  }
  return count;
}

struct Dot {
  using Staged = uint8_t;
  using Weight = int8_t;
  using Sum = Ints;
  using Row = Ints;
  using Column = Ints;
  static constexpr int kOffset = 128;
  static constexpr int kDepth = 4;
  static constexpr int kRows = 6;
  static constexpr int kVectors = 4;
  static constexpr bool kIsPacked = true;

  static Row row(const Staged* x) { return all(loadAs<int32_t>(x)); }
  static Sum step(Sum sum, Row x, Column w) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
    return sum;
  }
};

inline void stageRun(const int8_t* x, uint8_t* y, int64_t count, int /*offset*/) {
  const __m512i sign = _mm512_set1_epi8(INT8_MIN);
  int64_t at = 0;
  for (; at + 64 <= count; at += 64) storeAs(y + at, loadAs<__m512i>(x + at) ^ sign);
  const uint64_t rest = firstOf(count - at);
  _mm512_mask_storeu_epi8(y + at, rest, _mm512_maskz_loadu_epi8(rest, x + at) ^ sign);
}

/// Rounding::Tflite for a vector of channels, less the clamp. Two roundings are one, with the first
/// one's half a step added away from zero.
class TwiceRounded {
 public:
  /// From the first row of an IntegerPart's channels on.
  TwiceRounded(const int32_t* channels, int64_t padded, const Epilogue& epilogue)
      : zero_(all(epilogue.zero)), keepsNegatives_(epilogue.min < epilogue.zero) {
    for (int odd = 0; odd < 2; ++odd) {
      const auto rowOf = [&](ChannelRow row) {
        return bitsAs<Longs>(loadAs<Pairs>(channels + row * padded) >> (32 * odd) & 0xFFFFFFFF);
      };
      multipliers_[odd] = rowOf(kMultiplierRow);
      shifts_[odd] = rowOf(kShiftRow);
      firstSteps_[odd] = (shifts_[odd] > kFirstStage) & (int64_t{1} << kFirstStage);
      addends_[odd] = (((Longs{} + 1) << shifts_[odd]) + firstSteps_[odd]) >> 1;
    }
  }

  __m512i operator()(Ints sums) const {
    const __m512i even = quotient(raw(sums), 0);
    const __m512i odd = quotient(_mm512_shuffle_epi32(raw(sums), _MM_PERM_CDAB), 1);
    return _mm512_add_epi32(_mm512_mask_shuffle_epi32(even, 0xAAAA, odd, _MM_PERM_CDAB),
                            raw(zero_));
  }

 private:
  __m512i quotient(__m512i sums, int odd) const {
    const auto product = bitsAs<Longs>(_mm512_mul_epi32(sums, bitsAs<__m512i>(multipliers_[odd])));
    Longs v = product + addends_[odd];
    if (keepsNegatives_) v = product < 0 ? v - firstSteps_[odd] : v;
    return bitsAs<__m512i>(v >> shifts_[odd]);
  }

  std::array<Longs, 2> multipliers_;
  std::array<Longs, 2> shifts_;
  std::array<Longs, 2> firstSteps_;
  std::array<Longs, 2> addends_;
  Ints zero_;
  /// If not, the clamp makes all of them one, since none can round to more than 0.
  bool keepsNegatives_;
};

/// Ends sums while they are in registers. A fused multiply-add that rounds down has the floor of
/// the exact result, since float32 holds that floor.
struct Shortcut {
  static constexpr bool kExists = true;

  explicit Shortcut(const Epilogue& epilogue)
      : offset(floorOffset(epilogue)),
        min(0x01010101U * static_cast<uint8_t>(epilogue.min)),
        max(0x01010101U * static_cast<uint8_t>(epilogue.max)) {}

  /// A copy. Without one, GCC makes room for what follows a loop by spilling the sums inside it.
  static Ints settled(Ints sum) {
    Ints copy;
    asm volatile("vmovdqa32 %1, %0" : "=v"(copy) : "v"(sum) : "memory");
    return copy;
  }

  __m512i rounded(Ints sum, Floats ratio) const {
    constexpr int kDown = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
    return _mm512_cvt_roundps_epi32(_mm512_fmadd_round_ps(__builtin_convertvector(sum, Floats),
                                                          ratio, _mm512_set1_ps(offset), kDown),
                                    kDown);
  }

  /// The bytes of four vectors, one after another.
  __m512i bytesOf(__m512i a, __m512i b, __m512i c, __m512i d) const {
    const __m512i packed = _mm512_packs_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d));
    const __m512i bytes = _mm512_permutexvar_epi32(
        raw(Ints{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}), packed);
    return _mm512_min_epi8(_mm512_max_epi8(bytes, raw(all(min))), raw(all(max)));
  }

  void store(__m512i v, int8_t* y, uint64_t mask) const {
    const __m128i bytes =
        _mm_max_epi8(_mm512_cvtsepi32_epi8(v), _mm_set1_epi32(static_cast<int>(min)));
    _mm_mask_storeu_epi8(y, mask, _mm_min_epi8(bytes, _mm_set1_epi32(static_cast<int>(max))));
  }

  /// The first `Vectors` of the four count.
  template <int Vectors>
  void storeRow(Ints first, Ints second, Ints third, Ints fourth, const int32_t* ratios, int8_t* y,
                int64_t width) const {
    const __m512i a = rounded(first, loadAs<Floats>(ratios));
    if constexpr (Vectors == 1) {
      store(a, y, firstOf(width));
    } else {
      const __m512i b = rounded(second, loadAs<Floats>(ratios + kLanes));
      const __m512i c = Vectors > 2 ? rounded(third, loadAs<Floats>(ratios + 2 * kLanes)) : a;
      const __m512i d = Vectors > 3 ? rounded(fourth, loadAs<Floats>(ratios + 3 * kLanes)) : b;
      _mm512_mask_storeu_epi8(y, firstOf(width), bytesOf(a, b, c, d));
    }
  }

  /// A block of TwiceRounded results, from four vectors of sums for each row.
  __attribute__((flatten)) static void storeRoundedTwice(const IntegerPart& part,
                                                         const int32_t* channels, const Ints* sums,
                                                         int64_t rows, int8_t* y, int64_t width) {
    const Shortcut shortcut(part.work.epilogue);
    const int64_t stride = part.layout.groups * part.layout.outputs;
    for (int64_t c = 0; c < width; c += kLanes) {
      const TwiceRounded end(channels + c, part.layout.paddedOutputs, part.work.epilogue);
      for (int64_t row = 0; row < rows; ++row)
        shortcut.store(end(sums[row * Dot::kVectors + c / kLanes]), y + row * stride + c,
                       firstOf(width - c));
    }
  }

  /// A quad for each of 16 channels, from so many taps that lie `step` apart.
  template <int Taps>
  static Ints quadsOf(const void* x, int64_t step) {
    const Ints channels = Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 0x01010101;
    __m512i quads = _mm512_cvtepu8_epi32(loadAs<__m128i>(x));
#pragma GCC unroll 4
    for (int tap = 1; tap < Taps; ++tap) {
      const __m512i bytes =
          _mm512_broadcast_i32x4(loadAs<__m128i>(static_cast<const char*>(x) + tap * step));
      quads = _mm512_mask_shuffle_epi8(quads, 0x1111111111111111U << tap, bytes, raw(channels));
    }
    return bitsAs<Ints>(quads);
  }

  /// The first four taps of a window's column, and the rest.
  struct Column {
    Ints upper;
    Ints lower;
  };

  template <int Side>
  static Column columnAt(const void* x, int64_t step) {
    if constexpr (Side <= 4) {
      return {quadsOf<Side>(x, step), Ints{}};
    } else {
      return {quadsOf<4>(x, step), quadsOf<Side - 4>(static_cast<const char*>(x) + 4 * step, step)};
    }
  }

  /// A depthwise convolution of some staged lines. The taps of a window's column are one or two
  /// quads, which serve every window that they are in.
  template <int Side, int Stride, bool IsTwice>
  __attribute__((flatten)) static void slideLines(const IntegerPart& part, const uint8_t* staged,
                                                  int64_t lines, int8_t* y) {
    const IntegerLayout& layout = part.layout;
    const Shortcut shortcut(part.work.epilogue);
    const int64_t channels = layout.channels;
    const int64_t padded = layout.paddedOutputs;
    const int64_t down = part.work.axes[1].dilation * layout.lineSize;
    const int64_t width = part.work.axes[2].out;
    for (int64_t c = 0; c < channels; c += kLanes) {
      const int32_t* own = static_cast<const int32_t*>(part.channels) + c;
      const Ints start =
          plus(loadAs<Ints>(own), loadAs<Ints>(own + kWeightSumRow * padded) * -Dot::kOffset);
      const auto ratio = loadAs<Floats>(own + kRatioRow * padded);
      const TwiceRounded twice(own, padded, part.work.epilogue);
      const uint64_t mask = firstOf(channels - c);
      Column weights[Side];
#pragma GCC unroll 8
      for (int i = 0; i < Side; ++i)
        weights[i] =
            columnAt<Side>(static_cast<const int8_t*>(part.packed) + i * padded + c, Side * padded);
      for (int64_t line = 0; line < lines; ++line) {
        const uint8_t* x = staged + line * layout.lineStep * layout.lineSize + c;
        int8_t* to = y + line * width * channels + c;
        Column window[Side];
#pragma GCC unroll 8
        for (int i = Stride; i < Side; ++i, x += channels) window[i] = columnAt<Side>(x, down);
        for (int64_t left = width; left > 0; --left, to += channels) {
          Ints upper = start;
          Ints lower{};
#pragma GCC unroll 8
          for (int i = 0; i < Side; ++i) {
            if (i + Stride < Side) {
              window[i] = window[(i + Stride) % Side];
            } else {
              window[i] = columnAt<Side>(x, down);
              x += channels;
            }
            upper = Dot::step(upper, window[i].upper, weights[i].upper);
            if constexpr (Side > 4) lower = Dot::step(lower, window[i].lower, weights[i].lower);
          }
          const Ints sum = plus(upper, lower);
          shortcut.store(IsTwice ? twice(sum) : shortcut.rounded(sum, ratio), to, mask);
        }
      }
    }
  }

  using Slider = void (*)(const IntegerPart&, const uint8_t*, int64_t, int8_t*);

  template <bool IsTwice>
  static Slider sliderFor(const Axes& axes) {
    const Axis& w = axes[2];
    if (w.kernel != axes[1].kernel || w.dilation != 1 || w.stride > 2) return nullptr;
    if (w.kernel == 3) return w.stride == 1 ? slideLines<3, 1, IsTwice> : slideLines<3, 2, IsTwice>;
    if (w.kernel == 5) return w.stride == 1 ? slideLines<5, 1, IsTwice> : slideLines<5, 2, IsTwice>;
    return w.kernel == 7 && w.stride == 1 ? slideLines<7, 1, IsTwice> : nullptr;
  }

  /// Null for a window or an ending that has none.
  static Slider sliderFor(const IntegerConv& work) {
    return endsInFloats(work)   ? sliderFor<false>(work.axes)
           : endsAsTflite(work) ? sliderFor<true>(work.axes)
                                : nullptr;
  }

  float offset;
  /// In each byte.
  uint32_t min;
  uint32_t max;
};
