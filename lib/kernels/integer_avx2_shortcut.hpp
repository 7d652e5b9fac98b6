// AVX2's faster way to end sums, and its depthwise kernel.

/// Ends sums in float32, as integer_vnni.hpp explains.
struct Shortcut {
  static constexpr bool kExists = true;

  explicit Shortcut(const Epilogue& epilogue)
      : offset(_mm256_set1_ps(floorOffset(epilogue))),
        min(_mm_set1_epi8(static_cast<char>(epilogue.min))),
        max(_mm_set1_epi8(static_cast<char>(epilogue.max))) {}

  /// AVX2 cannot be told how to round, and the thread's mode is the caller's. In any mode, the
  /// guess is the floor or one more, and what the exact result lacks of it has the right sign.
  __m256i rounded(Ints sum, Floats ratio) const {
    const __m256 x = _mm256_cvtepi32_ps(raw(sum));
    const __m256i guess = _mm256_cvtps_epi32(_mm256_fmadd_ps(x, ratio, offset));
    const __m256 rest = _mm256_fmadd_ps(x, ratio, offset - _mm256_cvtepi32_ps(guess));
    const __m256 isAbove = _mm256_cmp_ps(rest, _mm256_setzero_ps(), _CMP_LT_OQ);
    return _mm256_add_epi32(guess, _mm256_castps_si256(isAbove));
  }

  /// In the order in which AVX2 packs: four of `a`, four of `b`, and then the rest of each.
  __m128i bytesOf(__m256i a, __m256i b) const {
    const __m256i halves = _mm256_packs_epi32(a, b);
    const __m128i bytes =
        _mm_packs_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    return _mm_min_epi8(_mm_max_epi8(bytes, min), max);
  }

  static void store(__m128i bytes, int8_t* y, int64_t count) {
    if (count >= 16) return storeAs(y, bytes);
    auto rest = static_cast<uint64_t>(bytes[count / 8]);
    if (count & 8) storeAs(std::exchange(y, y + 8), bytes[0]);
    if (count & 4)
      storeAs(std::exchange(y, y + 4), static_cast<uint32_t>(std::exchange(rest, rest >> 32)));
    if (count & 2)
      storeAs(std::exchange(y, y + 2), static_cast<uint16_t>(std::exchange(rest, rest >> 16)));
    if (count & 1) storeAs(y, static_cast<uint8_t>(rest));
  }

  /// Each row has room for two vectors of sums.
  __attribute__((flatten)) static void storeRows(const Epilogue& epilogue, const Ints* sums,
                                                 const int32_t* ratios, int64_t rows, int8_t* y,
                                                 int64_t stride, int64_t width) {
    const Shortcut shortcut(epilogue);
    const auto [first, second] = loadAs<std::array<Floats, 2>>(ratios);
    const int64_t last = width > kLanes;
    for (; rows > 0; --rows, sums += 2, y += stride) {
      const __m128i bytes =
          shortcut.bytesOf(shortcut.rounded(sums[0], first), shortcut.rounded(sums[last], second));
      store(_mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0)), y, width);
    }
  }

  /// 16 channels, in the order of bytesOf().
  using Panel = std::array<Ints, 2>;

  static Panel panelAt(const int32_t* x) {
    const auto [a, b] = loadAs<Panel>(x);
    return {bitsAs<Ints>(_mm256_permute2x128_si256(raw(a), raw(b), 0x20)),
            bitsAs<Ints>(_mm256_permute2x128_si256(raw(a), raw(b), 0x31))};
  }
  static Panel pairsOf(__m256i a, __m256i b) {
    return {bitsAs<Ints>(_mm256_unpacklo_epi16(a, b)), bitsAs<Ints>(_mm256_unpackhi_epi16(a, b))};
  }

  /// Two taps of a depthwise window: their weights, and where they read.
  struct Taps {
    Panel weights;
    std::array<int64_t, 2> at;
  };

  /// What is the same for each window of a panel.
  struct Windows {
    const Taps* taps;
    const Taps* end;
    Panel bias;
    Panel ratios;
    int64_t step;
    int64_t channels;
    int64_t width;
  };

  template <int Pixels>
  void slide(const Windows& windows, const int16_t* x, int8_t* y) const {
    Ints sums[Pixels][2];
#pragma GCC unroll 4
    for (int p = 0; p < Pixels; ++p) {
      sums[p][0] = windows.bias[0];
      sums[p][1] = windows.bias[1];
    }
    const Taps* taps = windows.taps;
    do {
#pragma GCC unroll 4
      for (int p = 0; p < Pixels; ++p) {
        const int16_t* own = x + p * windows.step;
        const Panel pairs =
            pairsOf(loadAs<__m256i>(own + taps->at[0]), loadAs<__m256i>(own + taps->at[1]));
        sums[p][0] = Dot::step(sums[p][0], pairs[0], taps->weights[0]);
        sums[p][1] = Dot::step(sums[p][1], pairs[1], taps->weights[1]);
      }
    } while (++taps != windows.end);
#pragma GCC unroll 4
    for (int p = 0; p < Pixels; ++p) {
      store(bytesOf(rounded(sums[p][0], bitsAs<Floats>(windows.ratios[0])),
                    rounded(sums[p][1], bitsAs<Floats>(windows.ratios[1]))),
            y + p * windows.channels, windows.width);
    }
  }

  /// A depthwise convolution of some staged lines, two taps at a time.
  __attribute__((flatten)) static void slideLines(const IntegerPart& part, const int16_t* staged,
                                                  int64_t lines, int8_t* y) {
    const IntegerLayout layout = part.layout;
    const Shortcut shortcut(part.work.epilogue);
    const Axis h = part.work.axes[1];
    const Axis w = part.work.axes[2];
    const int64_t count = h.kernel * w.kernel;
    const int64_t channels = layout.channels;
    const int64_t padded = layout.paddedOutputs;
    auto* taps = reinterpret_cast<Taps*>(part.scratch + IntegerScratch(part.work, layout).weights);
    taps[(count - 1) / 2].at[1] = 0;
    for (int64_t i = 0, tap = 0; i < h.kernel; ++i) {
      for (int64_t j = 0; j < w.kernel; ++j, ++tap)
        taps[tap / 2].at[tap % 2] = layout.offsetOf(part.work.axes, i, j);
    }
    for (int64_t c = 0; c < channels; c += kPanel) {
      const int8_t* packed = static_cast<const int8_t*>(part.packed) + c;
      for (int64_t tap = 0; tap < count; tap += 2) {
        const __m128i next =
            tap + 1 < count ? loadAs<__m128i>(packed + (tap + 1) * padded) : __m128i{};
        taps[tap / 2].weights =
            pairsOf(_mm256_cvtepi8_epi16(loadAs<__m128i>(packed + tap * padded)),
                    _mm256_cvtepi8_epi16(next));
      }
      const int32_t* own = static_cast<const int32_t*>(part.channels) + c;
      const Windows windows{taps,
                            taps + divideUp(count, 2),
                            panelAt(own),
                            panelAt(own + kRatioRow * padded),
                            w.stride * channels,
                            channels,
                            channels - c};
      for (int64_t line = 0; line < lines; ++line) {
        const int16_t* x = staged + line * layout.lineStep * layout.lineSize + c;
        int8_t* to = y + line * w.out * channels + c;
        int64_t at = 0;
        // The last four may overlap those before.
        for (; w.out >= 4 && at < w.out; at += 4) {
          const int64_t first = std::min(at, w.out - 4);
          shortcut.slide<4>(windows, x + first * windows.step, to + first * channels);
        }
        for (; at < w.out; ++at)
          shortcut.slide<1>(windows, x + at * windows.step, to + at * channels);
      }
    }
  }

  static auto sliderFor(const IntegerConv& work) {
    return endsInFloats(work) ? slideLines : nullptr;
  }

  __m256 offset;
  __m128i min;
  __m128i max;
};
