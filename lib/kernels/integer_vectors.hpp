// The vectors of one copy of the integer kernels, for the enclosing namespace's kLanes. Such code
// has no lambdas, since those do not inherit a target pragma.

using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
/// Sums wrap on their way, and are right in the end.
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Floats = float __attribute__((vector_size(4 * kLanes)));
/// These have half as many lanes.
using Pairs = uint64_t __attribute__((vector_size(4 * kLanes)));
using Longs = int64_t __attribute__((vector_size(4 * kLanes)));
using Doubles = double __attribute__((vector_size(4 * kLanes)));
using HalfInts = int32_t __attribute__((vector_size(2 * kLanes)));

template <class V>
inline V loadAs(const void* x) {
  V v;
  std::memcpy(&v, x, sizeof v);
  return v;
}

template <class V>
inline void storeAs(void* y, V v) {
  std::memcpy(y, &v, sizeof v);
}

template <class To, class From>
inline To bitsAs(From v) {
  return loadAs<To>(&v);
}

inline Ints all(int64_t value) { return static_cast<int32_t>(value) - Ints{}; }
inline Ints plus(Ints a, Ints b) { return bitsAs<Ints>(bitsAs<Words>(a) + bitsAs<Words>(b)); }

template <class V>
inline V within(V v, V low, V high) {
  v = v > low ? v : low;
  return v < high ? v : high;
}

/// Byte `index` of each lane.
inline Ints byteOf(Ints quads, int index) {
  return bitsAs<Ints>(bitsAs<Words>(quads) << (24 - 8 * index)) >> 24;
}

// Each instruction set says how a Conv multiplies, in a struct like this one:
//
//   Staged, Weight   the elements of the input, to which kOffset is added, and of the weights
//   kDepth           the products that a lane adds up in a step
//   kRows, kVectors  the sums that stay in registers
//   Sum, Row, Column a vector of sums, and what step() takes of the input and of the weights
//   widen()          rewrites a quad of a packed panel as [step, kPanel, kDepth], unless kIsPacked

/// For sums beyond 32 bits, which float64 holds exactly.
struct WideDot {
  using Staged = double;
  using Weight = double;
  using Sum = Doubles;
  using Row = double;
  using Column = Doubles;
  static constexpr int kOffset = 0;
  static constexpr int kDepth = 1;
  static constexpr int kRows = 6;
  static constexpr int kVectors = kLanes == 16 ? 4 : 2;
  static constexpr bool kIsPacked = false;

  static void widen(const int16_t* quad, Weight* to) {
    for (int64_t lane = 0; lane < kPanel; ++lane) {
      for (int64_t k = 0; k < kQuad; ++k) to[k * kPanel + lane] = quad[lane * kQuad + k];
    }
  }
  static Row row(const Staged* x) { return *x; }
  static Sum step(Sum sum, Row x, Column w) { return sum + x * w; }
};

/// The base of those that multiply pairs of int16.
struct PairDot {
  using Staged = int16_t;
  using Weight = int16_t;
  using Sum = Ints;
  using Row = Ints;
  using Column = Ints;
  static constexpr int kOffset = 0;
  static constexpr int kDepth = 2;
  static constexpr int kVectors = 2;
  static constexpr bool kIsPacked = false;

  static void widen(const int8_t* quad, Weight* to) {
    for (int64_t lane = 0; lane < kPanel; lane += kLanes) {
      const auto quads = loadAs<Ints>(quad + lane * kQuad);
      for (int pair = 0; pair < 2; ++pair) {
        storeAs(to + (pair * kPanel + lane) * 2, (bitsAs<Words>(byteOf(quads, 2 * pair)) & 0xFFFF) |
                                                     bitsAs<Words>(byteOf(quads, 2 * pair + 1))
                                                         << 16);
      }
    }
  }
  static Row row(const Staged* x) { return all(loadAs<int32_t>(x)); }
};
