// What the integer kernels need of NEON; integer_sse2.hpp explains each.

inline int32x4_t raw(Ints v) { return bitsAs<int32x4_t>(v); }

inline Ints widened(const int16_t* x) { return bitsAs<Ints>(vmovl_s16(vld1_s16(x))); }
inline Ints widened(const int8_t* x) {
  return bitsAs<Ints>(
      vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(loadAs<int32_t>(x)))))));
}

inline void narrow(Ints v, int16_t* y) { vst1_s16(y, vqmovn_s32(raw(v))); }
inline void narrow(Ints v, int8_t* y) {
  const int16x4_t halves = vqmovn_s32(raw(v));
  storeAs(y, vget_lane_s32(vreinterpret_s32_s8(vqmovn_s16(vcombine_s16(halves, halves))), 0));
}

inline Ints factorOf(Ints w) { return w; }
inline Ints multiplyAdd(Ints sum, Ints x, Ints w) {
  return bitsAs<Ints>(vmlaq_s32(raw(sum), raw(x), raw(w)));
}

inline Pairs multiplyLow(Pairs a, Pairs b) {
  return bitsAs<Pairs>(
      vmull_u32(vmovn_u64(bitsAs<uint64x2_t>(a)), vmovn_u64(bitsAs<uint64x2_t>(b))));
}

#if defined(__aarch64__)
inline int64_t lookUpVectors(const int8_t* table, const int8_t* x, int8_t* y, int64_t count) {
  const int8x16x4_t first = vld1q_s8_x4(table);
  const int8x16x4_t second = vld1q_s8_x4(table + 64);
  const int8x16x4_t third = vld1q_s8_x4(table + 128);
  const int8x16x4_t fourth = vld1q_s8_x4(table + 192);
  int64_t at = 0;
  for (; at + 16 <= count; at += 16) {
    const uint8x16_t q = vreinterpretq_u8_s8(vld1q_s8(x + at));
    int8x16_t v = vqtbl4q_s8(first, q ^ 0x80);
    v = vqtbx4q_s8(v, second, q ^ 0xC0);
    vst1q_s8(y + at, vqtbx4q_s8(vqtbx4q_s8(v, third, q), fourth, q ^ 0x40));
  }
  return at;
}
#else
inline int64_t lookUpVectors(const int8_t* /*table*/, const int8_t* /*x*/, int8_t* /*y*/,
                             int64_t /*count*/) {
  return 0;
}
#endif

/// Eight of the sums of ShortSum. A shift by a negative count rounds half up.
template <bool Rounds>
inline int8x8_t shortSums(const Combine& work, int8x8_t a, int8x8_t b) {
  const int16x8_t x0 = vsubl_s8(a, vdup_n_s8(static_cast<int8_t>(work.zeros[0])));
  const int16x8_t x1 = vsubl_s8(b, vdup_n_s8(static_cast<int8_t>(work.zeros[1])));
  const auto m0 = static_cast<int16_t>(work.multipliers[0]);
  const auto m1 = static_cast<int16_t>(work.multipliers[1]);
  const int32x4_t shift = vdupq_n_s32(static_cast<int32_t>(-work.shift));
  int32x4_t low = vmlal_n_s16(vmull_n_s16(vget_low_s16(x0), m0), vget_low_s16(x1), m1);
  int32x4_t high = vmlal_n_s16(vmull_n_s16(vget_high_s16(x0), m0), vget_high_s16(x1), m1);
  low = Rounds ? vrshlq_s32(low, shift) : vshlq_s32(low, shift);
  high = Rounds ? vrshlq_s32(high, shift) : vshlq_s32(high, shift);
  return vqmovn_s16(vqaddq_s16(vcombine_s16(vqmovn_s32(low), vqmovn_s32(high)),
                               vdupq_n_s16(static_cast<int16_t>(work.epilogue.zero))));
}

template <bool Rounds>
inline int64_t addVectorsBy(const Combine& whole, const int8_t* a, const int8_t* b, int8_t* y,
                            int64_t count) {
  const Combine work = whole;
  const int8x16_t least = vdupq_n_s8(static_cast<int8_t>(work.epilogue.min));
  const int8x16_t most = vdupq_n_s8(static_cast<int8_t>(work.epilogue.max));
  int64_t at = 0;
  for (; at + 16 <= count; at += 16) {
    const int8x16_t x0 = vld1q_s8(a + at);
    const int8x16_t x1 = vld1q_s8(b + at);
    const int8x16_t sums = vcombine_s8(shortSums<Rounds>(work, vget_low_s8(x0), vget_low_s8(x1)),
                                       shortSums<Rounds>(work, vget_high_s8(x0), vget_high_s8(x1)));
    vst1q_s8(y + at, vminq_s8(vmaxq_s8(sums, least), most));
  }
  return at;
}

/// Does the first of the sums of ShortSum, 16 at a time, and returns how many.
inline int64_t addVectors(const Combine& work, const int8_t* a, const int8_t* b, int8_t* y,
                          int64_t count) {
  if (work.epilogue.rounding == Rounding::HalfUp) return addVectorsBy<true>(work, a, b, y, count);
  return work.epilogue.rounding == Rounding::Floor ? addVectorsBy<false>(work, a, b, y, count) : 0;
}

#if defined(__ARM_FEATURE_DOTPROD)
struct Dot {
  using Staged = int8_t;
  using Weight = int8_t;
  using Sum = Ints;
  using Row = int8x16_t;
  using Column = Ints;
  static constexpr int kOffset = 0;
  static constexpr int kDepth = 4;
  static constexpr int kRows = 4;
  static constexpr int kVectors = 4;
  static constexpr bool kIsPacked = true;

  static Row row(const Staged* x) { return bitsAs<Row>(all(loadAs<int32_t>(x))); }
  static Sum step(Sum sum, Row x, Column w) {
    return bitsAs<Ints>(vdotq_s32(raw(sum), x, bitsAs<Row>(w)));
  }
};
#else
/// Cortex-A53 and Cortex-A9 multiply four int16 by one lane of another register.
struct Dot {
  using Staged = int16_t;
  using Weight = int16_t;
  using Sum = Ints;
  using Row = int16x4_t;
  struct Column {
    int16x8_t first;
    int16x8_t second;
  };
  static constexpr int kOffset = 0;
  static constexpr int kDepth = 4;
  static constexpr int kRows = 4;
#if defined(__aarch64__)
  static constexpr int kVectors = 4;
#else
  static constexpr int kVectors = 2;
#endif
  static constexpr bool kIsPacked = false;

  /// Each vector's weights are [kDepth, kLanes].
  static void widen(const int8_t* quad, Weight* to) {
    for (int lane = 0; lane < kPanel; lane += 8, quad += 32, to += 32) {
      const int8x8x4_t bytes = vld4_s8(quad);
      for (int k = 0; k < 4; ++k) {
        const int16x8_t weights = vmovl_s8(bytes.val[k]);
        vst1_s16(to + 4 * k, vget_low_s16(weights));
        vst1_s16(to + 16 + 4 * k, vget_high_s16(weights));
      }
    }
  }
  static Row row(const Staged* x) { return vld1_s16(x); }
  static Sum step(Sum sum, Row x, Column w) {
    int32x4_t v = vmlal_lane_s16(raw(sum), vget_low_s16(w.first), x, 0);
    v = vmlal_lane_s16(v, vget_high_s16(w.first), x, 1);
    v = vmlal_lane_s16(v, vget_low_s16(w.second), x, 2);
    return bitsAs<Ints>(vmlal_lane_s16(v, vget_high_s16(w.second), x, 3));
  }
};
#endif

#include "integer_parts.hpp"
