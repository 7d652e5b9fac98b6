// rounding.hpp on vectors. Part of integer_shared.hpp.

/// round(v / 2^shift) for a shift from 0 on, and a v that has a bit to spare.
template <class V>
inline V divided(V v, V shift, Rounding rounding) {
  const V half = ((V{} + 1) << shift) >> 1;
  if (rounding == Rounding::HalfUp) return (v + half) >> shift;
  if (rounding == Rounding::Floor) return v >> shift;
  if (rounding == Rounding::Tflite) {
    // Two roundings are one, with the first one's half a step added away from zero.
    const V first = (V{} + (1 << (kFirstStage - 1))) & (shift > static_cast<int>(kFirstStage));
    return (v + half + (v < 0 ? -first : first)) >> shift;
  }
  const V down = rounding == Rounding::HalfAway ? v < 0 : (v >> shift & 1) - 1;
  return (v + half + (down & (half > 0))) >> shift;
}

/// Ends sums of 32 bits, for multipliers that are not negative, shifts from 1 on, and results that
/// fit 31 bits. Everything is moved up to be positive, since that is all that SSE2 multiplies.
class Finisher {
 public:
  Finisher(Ints multipliers, Ints shifts, const Epilogue& ending)
      : min_(all(ending.min)),
        max_(all(ending.max)),
        zero_(all(ending.zero)),
        rounding_(ending.rounding) {
    for (int odd = 0; odd < 2; ++odd) {
      const Pairs one = Pairs{} + 1;
      multipliers_[odd] = bitsAs<Pairs>(multipliers) >> (32 * odd) & 0xFFFFFFFF;
      shifts_[odd] = bitsAs<Pairs>(shifts) >> (32 * odd) & 0xFFFFFFFF;
      addends_[odd] = (one << 62) - (multipliers_[odd] << 31);
      if (rounding_ != Rounding::Floor) addends_[odd] += one << (shifts_[odd] - 1);
      if (rounding_ != Rounding::Tflite) continue;
      // As in divided(). A moved sum has this bit unless it was negative.
      signs_[odd] = (kFirstStage - shifts_[odd]) >> 63 << kFirstStage;
      addends_[odd] -= signs_[odd] >> 1;
    }
    raised_ = shifted((Pairs{} + 1) << 62, (Pairs{} + 1) << 62);
  }

  Ints operator()(Ints sums) const {
    const auto moved = bitsAs<Pairs>(sums ^ INT32_MIN);
    Pairs even = multiplyLow(moved, multipliers_[0]) + addends_[0];
    Pairs odd = multiplyLow(moved >> 32, multipliers_[1]) + addends_[1];
    if (rounding_ == Rounding::Tflite) {
      even += moved & signs_[0];
      odd += moved >> 32 & signs_[1];
    }
    auto result = bitsAs<Ints>(shifted(even, odd) - raised_);
    if (rounding_ == Rounding::HalfEven || rounding_ == Rounding::HalfAway) {
      const auto down = bitsAs<Ints>(shifted(even - 1, odd - 1) - raised_);  // Less only on a tie.
      result = (rounding_ == Rounding::HalfEven ? (result & 1) != 0 : sums < 0) ? down : result;
    }
    return within(result + zero_, min_, max_);
  }

 private:
  Words shifted(Pairs even, Pairs odd) const {
    return bitsAs<Words>((even >> shifts_[0] & 0xFFFFFFFF) | (odd >> shifts_[1]) << 32);
  }

  std::array<Pairs, 2> multipliers_;
  std::array<Pairs, 2> shifts_;
  std::array<Pairs, 2> addends_;
  std::array<Pairs, 2> signs_{};
  Words raised_;
  Ints min_;
  Ints max_;
  Ints zero_;
  Rounding rounding_;
};

/// Writes the first `count` lanes to element `at` of `y`.
inline void storeEnded(Ints v, Type type, void* y, int64_t at, int64_t count) {
  type == Type::Int8 ? narrow(v, static_cast<int8_t*>(y) + at, count)
                     : narrow(v, static_cast<int16_t*>(y) + at, count);
}

inline Longs halfOf(Ints v, int half) {
  return __builtin_convertvector((bitsAs<std::array<HalfInts, 2>>(v)[half]), Longs);
}

/// Ends two halves of products that are below 2^61, for shifts from 0 on.
inline Ints endedLongs(const std::array<Longs, 2>& products, const std::array<Longs, 2>& shifts,
                       const Epilogue& ending) {
  std::array<HalfInts, 2> halves;
  for (int i = 0; i < 2; ++i) {
    const Longs v = divided(products[i], shifts[i], ending.rounding) + ending.zero;
    halves[i] =
        __builtin_convertvector(within(v, Longs{} + ending.min, Longs{} + ending.max), HalfInts);
  }
  return bitsAs<Ints>(halves);
}
