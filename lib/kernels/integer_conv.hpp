// Integer convolutions. integer_layout.hpp describes their memory. Part of integer_shared.hpp.

template <class T, class Staged>
inline void stageRun(const T* __restrict x, Staged* __restrict y, int64_t count, int offset) {
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<Staged>(x[i] + offset);
}

/// Stages what `lines` lines of the output read, which lie in one image.
template <int Offset, class T, class Staged>
void stageLines(const IntegerPart& part, int64_t firstLine, int64_t lines, const T* x, Staged* y) {
  const IntegerLayout& layout = part.layout;
  const Axis& h = part.work.axes[1];
  const Axis& w = part.work.axes[2];
  const int64_t c = layout.channels;
  const int64_t pixel = c * layout.groups;
  const int64_t step = h.stride / layout.lineStep;
  const auto filler = static_cast<Staged>(part.work.zero + Offset);
  const int64_t before = std::min(w.padBegin, layout.width);
  const int64_t inside = std::min(w.in, layout.width - before);
  const int64_t top = firstLine % h.out * h.stride - h.padBegin;
  const int64_t count = layout.stagedLines(lines);
  x += firstLine / h.out * h.in * w.in * pixel + part.range.group * c;
  std::fill_n(y + count * layout.lineSize, kQuad, filler);
  if (pixel == c && step == 1 && before == 0 && layout.width == w.in && top >= 0 &&
      top + count <= h.in)
    return stageRun(x + top * layout.lineSize, y, count * layout.lineSize, Offset);
  for (int64_t line = top; line < top + count * step; line += step, y += layout.lineSize) {
    if (line < 0 || line >= h.in) {
      std::fill_n(y, layout.lineSize, filler);
      continue;
    }
    const T* from = x + line * w.in * pixel;
    std::fill_n(y, before * c, filler);
    if (pixel == c) stageRun(from, y + before * c, inside * c, Offset);
    for (int64_t i = 0; pixel != c && i < inside; ++i)
      stageRun(from + i * pixel, y + (before + i) * c, c, Offset);
    std::fill(y + (before + inside) * c, y + layout.lineSize, filler);
  }
}

/// A depthwise convolution of staged lines, with any window.
class LineSlider {
 public:
  using Staged = int8_t;
  static constexpr int kOffset = 0;

  explicit LineSlider(const IntegerPart& part)
      : part_(part), taps_(volume(part.work.axes, &Axis::kernel)) {
    const Axis& w = part.work.axes[2];
    const IntegerScratch scratch(part.work, part.layout);
    steps_ = reinterpret_cast<int64_t*>(part.scratch + scratch.steps);
    weights_ = reinterpret_cast<Ints*>(part.scratch + scratch.weights);
    for (int64_t tap = 0; tap < taps_; ++tap)
      steps_[tap] = part.layout.offsetOf(part.work.axes, tap / w.kernel, tap % w.kernel);
  }

  void operator()(int64_t firstLine, int64_t lines) {
    constexpr int kPixels = 4;
    const IntegerLayout layout = part_.layout;
    const Axis w = part_.work.axes[2];
    for (int64_t c = 0; c < layout.channels; c += kLanes) {
      for (int64_t tap = 0; tap < taps_; ++tap)
        weights_[tap] = factorOf(
            widened(static_cast<const int8_t*>(part_.packed) + tap * layout.paddedOutputs + c));
      const Finisher finish = finisherFor(part_, c);
      for (int64_t line = 0; line < lines; ++line) {
        const int8_t* x = reinterpret_cast<const int8_t*>(part_.scratch) +
                          line * layout.lineStep * layout.lineSize + c;
        const int64_t step = w.stride * layout.channels;
        const int64_t pixel = (firstLine + line) * w.out;
        int64_t at = 0;
        for (; at + kPixels <= w.out; at += kPixels)
          slide<kPixels>(x + at * step, step, finish, pixel + at, c);
        for (; at < w.out; ++at) slide<1>(x + at * step, step, finish, pixel + at, c);
      }
    }
  }

 private:
  template <int Pixels>
  __attribute__((always_inline)) void slide(const int8_t* x, int64_t step, const Finisher& finish,
                                            int64_t pixel, int64_t c) const {
    Ints sums[Pixels];
#pragma GCC unroll 4
    for (Ints& sum : sums) sum = loadAs<Ints>(channelRow<int32_t>(part_, kBiasRow, c));
    for (int64_t tap = 0; tap < taps_; ++tap) {
#pragma GCC unroll 4
      for (int p = 0; p < Pixels; ++p)
        sums[p] = multiplyAdd(sums[p], widened(x + steps_[tap] + p * step), weights_[tap]);
    }
    const auto [type, y, channels] =
        std::tuple(part_.work.epilogue.type, part_.y, part_.layout.channels);
#pragma GCC unroll 4
    for (int p = 0; p < Pixels; ++p)
      storeEnded(finish(sums[p]), type, y, (pixel + p) * channels + c, channels - c);
  }

  const IntegerPart& part_;
  int64_t taps_;
  int64_t* steps_;
  Ints* weights_;
};

/// The same through a Shortcut's own kernels.
template <class Way>
struct ShortSlider {
  using Staged = Dot::Staged;
  static constexpr int kOffset = Dot::kOffset;

  void operator()(int64_t firstLine, int64_t lines) const {
    Way::sliderFor(part.work)(
        part, reinterpret_cast<const Staged*>(part.scratch), lines,
        static_cast<int8_t*>(part.y) + placeOf(part, firstLine * part.work.axes[2].out, 0));
  }

  const IntegerPart& part;
};

/// Stages block after block, computes it, and looks it up while it is in the cache.
template <class T, class Computer>
void convolveBlocks(const IntegerPart& part, Computer compute, int64_t grain = 1) {
  const ConvPart& range = part.range;
  const Axis& h = part.work.axes[1];
  for (int64_t line = range.firstRow; line < range.lastRow;) {
    const int64_t left = std::min(range.lastRow - line, h.out - line % h.out);
    const int64_t even = divideUp(left, divideUp(left, part.layout.linesAtOnce));
    const int64_t lines = std::min(roundUp(even, grain), left);
    stageLines<Computer::kOffset>(part, line, lines, static_cast<const T*>(part.x),
                                  reinterpret_cast<typename Computer::Staged*>(part.scratch));
    compute(line, lines);
    const int64_t width = range.lastOutput - range.firstOutput;
    const int64_t pixels = lines * part.work.axes[2].out;
    const int64_t together = width == part.layout.groups * part.layout.outputs ? pixels : 1;
    for (int64_t i = 0; part.table && i < pixels; i += together) {
      int8_t* y = static_cast<int8_t*>(part.y) +
                  placeOf(part, line * part.work.axes[2].out + i, range.firstOutput);
      lookUp(part.table, y, y, together * width);
    }
    line += lines;
  }
}

template <class Way>
void slideBlocks(const IntegerPart& part) {
  if constexpr (Way::kExists) {
    if (Way::sliderFor(part.work)) return convolveBlocks<int8_t>(part, ShortSlider<Way>{part});
  }
  convolveBlocks<int8_t>(part, LineSlider(part));
}

template <class D>
void multiplyBlocks(const IntegerPart& part) {
  if constexpr (!D::kIsPacked) {  // Its factors have room for the transforms' bits.
    if (part.layout.tilesAtOnce > 0)
      return convolveBlocks<int8_t>(part, WinogradMultiplier<D>(part), 2);
  }
  convolveBlocks<int8_t>(part, LineMultiplier<D, int8_t, Shortcut>(part));
}

inline void convolvePart(const IntegerPart& part) {
  using WideMultiplier = LineMultiplier<WideDot, int16_t, Shortcut>;
  if (part.work.method == IntegerConv::Wide)
    return part.work.type == Type::Int8 ? convolveBlocks<int8_t>(part, WideMultiplier(part))
                                        : convolveBlocks<int16_t>(part, WideMultiplier(part));
  if (part.work.method == IntegerConv::Depthwise) return slideBlocks<Shortcut>(part);
  multiplyBlocks<Dot>(part);
}
