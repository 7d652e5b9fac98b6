// What the integer kernels need, for any other CPU; integer_sse2.hpp explains each.

template <class T>
inline Ints widened(const T* x) {
  return Ints{x[0], x[1], x[2], x[3]};
}

template <class T>
inline void narrow(Ints v, T* y) {
  for (int lane = 0; lane < kLanes; ++lane) y[lane] = static_cast<T>(v[lane]);
}

inline Ints factorOf(Ints w) { return w; }
inline Ints multiplyAdd(Ints sum, Ints x, Ints w) { return plus(sum, x * w); }
inline Pairs multiplyLow(Pairs a, Pairs b) { return (a & 0xFFFFFFFF) * (b & 0xFFFFFFFF); }

inline int64_t lookUpVectors(const int8_t* /*table*/, const int8_t* /*x*/, int8_t* /*y*/,
                             int64_t /*count*/) {
  return 0;
}

struct Dot : PairDot {
  static constexpr int kRows = 4;
  static Ints low(Ints pairs) { return bitsAs<Ints>(bitsAs<Words>(pairs) << 16) >> 16; }
  static Sum step(Sum sum, Row x, Column w) {
    return multiplyAdd(multiplyAdd(sum, low(x), low(w)), x >> 16, w >> 16);
  }
};

#include "integer_parts.hpp"
