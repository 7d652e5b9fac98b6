// Sums and products of two tensors, tables, pools, and the way from and to floats. Part of
// integer_shared.hpp.

/// For int8 and multipliers of 16 bits.
struct ShortSum {
  explicit ShortSum(const Combine& work)
      : first(factorOf(all(work.multipliers[0]))),
        second(factorOf(all(work.multipliers[1]))),
        start(all(-work.zeros[0] * work.multipliers[0] - work.zeros[1] * work.multipliers[1])),
        shift(static_cast<int32_t>(work.shift)),
        epilogue(work.epilogue) {}

  Ints operator()(Ints a, Ints b) const {
    const Ints v = divided(multiplyAdd(multiplyAdd(start, a, first), b, second), all(shift),
                           epilogue.rounding);
    return within(v + epilogue.zero, all(epilogue.min), all(epilogue.max));
  }

  Ints first;
  Ints second;
  Ints start;
  int32_t shift;
  Epilogue epilogue;
};

/// For int8, and what a Finisher takes.
struct ShortProduct {
  explicit ShortProduct(const Combine& work)
      : zeros{all(work.zeros[0]), all(work.zeros[1])},
        finish(all(work.multipliers[0]), all(work.shift), work.epilogue) {}

  Ints operator()(Ints a, Ints b) const {
    return finish(multiplyAdd(Ints{}, a - zeros[0], factorOf(b - zeros[1])));
  }

  std::array<Ints, 2> zeros;
  Finisher finish;
};

/// For int8, terms that shrink, and what a Finisher takes.
struct StagedSum {
  explicit StagedSum(const Combine& work)
      : zeros{all(work.zeros[0]), all(work.zeros[1])},
        subtracts(work.multipliers[1] < 0),
        first(termOf(work, 0)),
        second(termOf(work, 1)),
        finish(all(work.sumMultiplier), all(work.shift), work.epilogue) {}

  static Finisher termOf(const Combine& work, size_t index) {
    return {all(std::abs(work.multipliers[index])),
            all(work.termShifts[index]),
            {Type::Int32, work.epilogue.rounding, 0, INT32_MIN, INT32_MAX}};
  }

  Ints operator()(Ints a, Ints b) const {
    const int32_t lift = 1 << liftFor(Type::Int8);
    const Ints term = second((b - zeros[1]) * lift);
    return finish(first((a - zeros[0]) * lift) + (subtracts ? -term : term));
  }

  std::array<Ints, 2> zeros;
  bool subtracts;
  Finisher first;
  Finisher second;
  Finisher finish;
};

struct LongCombination {
  explicit LongCombination(const Combine& combination) : work(combination) {}

  Ints operator()(Ints a, Ints b) const {
    std::array<Longs, 2> v;
    for (int i = 0; i < 2; ++i) {
      const Longs x0 = halfOf(a, i) - work.zeros[0];
      const Longs x1 = halfOf(b, i) - work.zeros[1];
      v[i] = work.operation == Combine::Add ? x0 * work.multipliers[0] + x1 * work.multipliers[1]
                                            : x0 * x1 * work.multipliers[0];
    }
    return endedLongs(v, {Longs{} + work.shift, Longs{} + work.shift}, work.epilogue);
  }

  Combine work;
};

template <class Operation, class T>
__attribute__((flatten)) void combineWith(const Combine& work, const CombinedRows rows) {
  const Operation operation(work);
  const Type type = work.epilogue.type;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const T* a = static_cast<const T*>(rows.a) + row * rows.rowSteps[0];
    const T* b = static_cast<const T*>(rows.b) + row * rows.rowSteps[1];
    int64_t at = 0;
#if defined(__ARM_NEON)
    if constexpr (std::is_same_v<Operation, ShortSum>) {
      if (rows.steps[0] + rows.steps[1] == 2 && type == Type::Int8)
        at = addVectors(work, a, b, static_cast<int8_t*>(rows.y) + row * rows.length, rows.length);
    }
#endif
    for (; at + kLanes <= rows.length && rows.steps[0] + rows.steps[1] == 2; at += kLanes)
      storeEnded(operation(widened(a + at, kLanes), widened(b + at, kLanes)), type, rows.y,
                 row * rows.length + at, kLanes);
    for (; at < rows.length; at += kLanes) {
      const int64_t count = rows.length - at;
      storeEnded(operation(rows.steps[0] == 0 ? all(*a) : widened(a + at, count),
                           rows.steps[1] == 0 ? all(*b) : widened(b + at, count)),
                 type, rows.y, row * rows.length + at, count);
    }
  }
}

/// For a shift from 0 on, and results that are below 2^61 before it.
inline void combineRows(const Combine& work, const CombinedRows& rows) {
  if (work.operation == Combine::StagedAdd) return combineWith<StagedSum, int8_t>(work, rows);
  if (work.type == Type::Int16) return combineWith<LongCombination, int16_t>(work, rows);
  const int64_t largest = std::max(std::abs(work.multipliers[0]), std::abs(work.multipliers[1]));
  if (work.operation == Combine::Add && largest <= INT16_MAX && work.shift < 30)
    return combineWith<ShortSum, int8_t>(work, rows);
  if (work.operation == Combine::Mul && work.multipliers[0] >= 0 && work.shift > 0 &&
      largest >> work.shift < 1 << 13)
    return combineWith<ShortProduct, int8_t>(work, rows);
  combineWith<LongCombination, int8_t>(work, rows);
}

inline void lookUp(const int8_t* table, const int8_t* x, int8_t* y, int64_t count) {
  for (int64_t at = lookUpVectors(table, x, y, count); at < count; ++at)
    y[at] = table[x[at] - INT8_MIN];
}

/// The channels of one window, `Bytes` at a time. The last vector may overlap the one before.
template <class T, size_t Bytes>
inline void peakOf(const T* x, const std::array<int64_t, 2>& taps,
                   const std::array<int64_t, 2>& steps, int64_t channels, T* y) {
  constexpr int64_t kCount = Bytes / sizeof(T);
  if constexpr (kCount > 1) {
    if (channels < kCount)
      return peakOf<T, (Bytes > 16 ? 16 : sizeof(T))>(x, taps, steps, channels, y);
  }
  typedef T V __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using): GCC needs it so.
  for (int64_t next = 0; next < channels; next += kCount) {
    const int64_t c = std::min(next, channels - kCount);
    V most = V{} + std::numeric_limits<T>::min();
    for (int64_t i = 0; i < taps[0]; ++i) {
      for (int64_t j = 0; j < taps[1]; ++j) {
        const V v = loadAs<V>(x + c + i * steps[0] + j * steps[1]);
        most = most > v ? most : v;
      }
    }
    storeAs(y + c, most);
  }
}

template <class T>
void peakLineOf(const Peak& work, int64_t line, const T* x, T* y) {
  const Axis& h = work.axes[1];
  const Axis& w = work.axes[2];
  const int64_t c = work.channels;
  const Reach r(h, line % h.out);
  for (int64_t column = 0; column < w.out; ++column) {
    const Reach s(w, column);
    const int64_t first = (line / h.out * h.in + r.origin + r.first * h.dilation) * w.in +
                          s.origin + s.first * w.dilation;
    peakOf<T, sizeof(Ints)>(x + (r.count() * s.count() > 0 ? first * c : 0), {r.count(), s.count()},
                            {h.dilation * w.in * c, w.dilation * c}, c,
                            y + (line * w.out + column) * c);
  }
}

inline void peakLine(const Peak& work, int64_t line, const void* x, void* y) {
  work.type == Type::Int8
      ? peakLineOf(work, line, static_cast<const int8_t*>(x), static_cast<int8_t*>(y))
      : peakLineOf(work, line, static_cast<const int16_t*>(x), static_cast<int16_t*>(y));
}

template <class T>
void totalColumnsOf(const Total& work, int64_t width, const T* x, int32_t* y) {
  constexpr int64_t kRowsAtOnce = 128;  // They stay in the cache from one vector to the next.
  std::fill_n(y, width, 0);
  for (int64_t first = 0; first < work.length; first += kRowsAtOnce) {
    const int64_t last = std::min(first + kRowsAtOnce, work.length);
    for (int64_t c = 0; c < width; c += kLanes) {
      Ints sums{};
      for (int64_t row = first; row < last; ++row)
        sums += widened(x + row * work.inner + c, width - c);
      for (int64_t lane = 0; lane < std::min<int64_t>(kLanes, width - c); ++lane)
        y[c + lane] += sums[lane];
    }
  }
}

inline void totalColumns(const Total& work, int64_t width, const void* x, int32_t* y) {
  work.type == Type::Int8 ? totalColumnsOf(work, width, static_cast<const int8_t*>(x), y)
                          : totalColumnsOf(work, width, static_cast<const int16_t*>(x), y);
}

inline void quantizeRun(const Quantize& whole, const float* x, void* y) {
  constexpr float kRounder = 0x1.8p23F;  // Leaves the nearest integer in the low bits.
  const Quantize work = whole;
  const Floats low = Floats{} + static_cast<float>(work.epilogue.min - work.epilogue.zero);
  const Floats high = Floats{} + static_cast<float>(work.epilogue.max - work.epilogue.zero);
  for (int64_t at = 0; at < work.count; at += kLanes) {
    Floats v{};
    if (at + kLanes <= work.count) v = loadAs<Floats>(x + at);
    if (at + kLanes > work.count) std::memcpy(&v, x + at, (work.count - at) * sizeof(float));
    v = within(v / work.scale, low, high);
    if (work.epilogue.rounding == Rounding::HalfAway) {
      const Floats away = v < 0 ? Floats{} - 0.5F : Floats{} + 0.5F;
      v = v - (v + kRounder - kRounder) == away ? v + away : v;
    }
    const auto steps = bitsAs<Ints>(v + kRounder);
    storeEnded(steps - (bitsAs<int32_t>(kRounder) - work.epilogue.zero), work.epilogue.type, y, at,
               work.count - at);
  }
}

inline void dequantizeRun(const Dequantize& whole, const void* x, float* y) {
  const Dequantize work = whole;
  for (int64_t at = 0; at < work.count; at += kLanes) {
    const int64_t count = work.count - at;
    const Ints q = work.type == Type::Int8 ? widened(static_cast<const int8_t*>(x) + at, count)
                                           : widened(static_cast<const int16_t*>(x) + at, count);
    const Floats v = __builtin_convertvector(q - all(work.zero), Floats) * work.scale;
    if (count >= kLanes) storeAs(y + at, v);
    if (count < kLanes) std::memcpy(y + at, &v, count * sizeof(float));
  }
}
