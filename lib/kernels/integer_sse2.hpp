// What the integer kernels need of SSE2.

inline __m128i raw(Ints v) { return bitsAs<__m128i>(v); }

inline Ints widened(const int16_t* x) {
  const __m128i v = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(x));
  return bitsAs<Ints>(_mm_unpacklo_epi16(v, v)) >> 16;
}
inline Ints widened(const int8_t* x) {
  __m128i v = _mm_cvtsi32_si128(loadAs<int32_t>(x));
  v = _mm_unpacklo_epi8(v, v);
  return bitsAs<Ints>(_mm_unpacklo_epi16(v, v)) >> 24;
}

/// These saturate.
inline void narrow(Ints v, int16_t* y) {
  storeAs(y, _mm_cvtsi128_si64(_mm_packs_epi32(raw(v), raw(v))));
}
inline void narrow(Ints v, int8_t* y) {
  const __m128i halves = _mm_packs_epi32(raw(v), raw(v));
  storeAs(y, _mm_cvtsi128_si32(_mm_packs_epi16(halves, halves)));
}

/// sum + x * w for factors of 16 bits, where w has been through factorOf().
inline Ints factorOf(Ints w) { return w & 0xFFFF; }
inline Ints multiplyAdd(Ints sum, Ints x, Ints w) {
  return plus(sum, bitsAs<Ints>(_mm_madd_epi16(raw(x), raw(w))));
}

/// The products of the lower halves.
inline Pairs multiplyLow(Pairs a, Pairs b) {
  return bitsAs<Pairs>(_mm_mul_epu32(bitsAs<__m128i>(a), bitsAs<__m128i>(b)));
}

/// Returns how many it has done.
inline int64_t lookUpVectors(const int8_t* /*table*/, const int8_t* /*x*/, int8_t* /*y*/,
                             int64_t /*count*/) {
  return 0;
}

struct Dot : PairDot {
  static constexpr int kRows = 4;
  static Sum step(Sum sum, Row x, Column w) { return multiplyAdd(sum, x, w); }
};

#include "integer_parts.hpp"
