// One pass along each axis, in fixed point. As in Pillow, the first pass is rounded and clamped to
// the samples' type, which shows where a bicubic filter overshoots.
#include "resample.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

namespace ceras::kernels {
namespace {

/// Pillow's, which leaves an int32 room for a byte and for the overshoot.
constexpr int kWeightBits = 22;

/// The filter along one axis.
class AxisFilter {
 public:
  AxisFilter(const Resample::Span& span, Resample::Interpolation interpolation)
      : span_(span),
        cubic_(interpolation == Resample::Bicubic),
        step_(static_cast<double>(span.in) / static_cast<double>(span.scaled)),
        width_(interpolation == Resample::OpenCv ? 1 : std::max(step_, 1.0)),
        reach_((cubic_ ? 2 : 1) * width_) {}

  int64_t count() const { return span_.count; }
  /// Result `i` reads the pixels [begin, end).
  int64_t begin(int64_t i) const { return edge(centre(i) - reach_); }
  int64_t end(int64_t i) const { return edge(centre(i) + reach_); }
  /// How many pixels all results read, from begin(0) on.
  int64_t extent() const { return end(count() - 1) - begin(0); }
  int64_t mostTaps() const { return std::min(2 * static_cast<int64_t>(reach_) + 3, span_.in); }
  int64_t tableSize() const { return count() * mostTaps(); }

  /// Writes mostTaps() weights for each result. Those that lie within the image add up to 1.
  void tabulate(int32_t* table) const {
    for (int64_t i = 0; i < count(); ++i, table += mostTaps()) {
      const double total = totalOf(i);
      for (int64_t at = begin(i); at < end(i); ++at)
        table[at - begin(i)] =
            static_cast<int32_t>(std::lround(std::ldexp(weight(i, at) / total, kWeightBits)));
    }
  }

  void list(int64_t* positions, float* weights) const {
    for (int64_t i = 0; i < count(); ++i) {
      const double total = totalOf(i);
      for (int64_t at = begin(i); at < begin(i) + mostTaps(); ++at) {
        *positions++ = std::min(at, end(i) - 1);
        *weights++ = at < end(i) ? static_cast<float>(weight(i, at) / total) : 0;
      }
    }
  }

 private:
  double totalOf(int64_t i) const {
    double total = 0;
    for (int64_t at = begin(i); at < end(i); ++at) total += weight(i, at);
    return total;
  }
  double centre(int64_t i) const { return (static_cast<double>(span_.first + i) + 0.5) * step_; }
  int64_t edge(double at) const {
    return std::clamp<int64_t>(static_cast<int64_t>(std::floor(at + 0.5)), 0, span_.in);
  }

  /// A triangle, or Keys' cubic with a = -0.5.
  double weight(int64_t i, int64_t at) const {
    const double d = std::abs(static_cast<double>(at) + 0.5 - centre(i)) / width_;
    if (!cubic_) return std::max(1 - d, 0.0);
    if (d < 1) return (1.5 * d - 2.5) * d * d + 1;
    return d < 2 ? -0.5 * (((d - 5) * d + 8) * d - 4) : 0;
  }

  Resample::Span span_;
  bool cubic_;
  double step_;
  double width_;
  double reach_;
};

/// Pixels whose samples are adjacent, seen as lines that run along the axis of a pass.
template <class T>
struct Lines {
  Lines across() const { return {data, pixelStep, lineStep}; }

  T* data;
  int64_t lineStep;
  int64_t pixelStep;
};

/// Filters `Count` adjacent samples at once, which the compiler turns into vectors.
template <int Count, class T>
void filterSamples(const int32_t* weights, int64_t taps, const T* x, int64_t step, T* y) {
  using Sum = std::conditional_t<sizeof(T) == 1, int32_t, int64_t>;
  std::array<Sum, Count> sums;
  sums.fill(Sum{1} << (kWeightBits - 1));
  for (int64_t tap = 0; tap < taps; ++tap, x += step) {
    for (int i = 0; i < Count; ++i) sums[i] += Sum{weights[tap]} * x[i];
  }
  for (int i = 0; i < Count; ++i)
    y[i] =
        static_cast<T>(std::clamp<Sum>(sums[i] >> kWeightBits, 0, std::numeric_limits<T>::max()));
}

template <class T>
void filterRun(const int32_t* weights, int64_t taps, const T* x, int64_t step, T* y,
               int64_t count) {
  int64_t at = 0;
  for (; at + 16 <= count; at += 16) filterSamples<16>(weights, taps, x + at, step, y + at);
  for (; at < count; ++at) filterSamples<1>(weights, taps, x + at, step, y + at);
}

/// `x` begins at the first pixel that the filter reads.
template <class T>
void filterLines(const AxisFilter& filter, int32_t* table, int64_t lines, int64_t channels,
                 Lines<const T> x, Lines<T> y) {
  filter.tabulate(table);
  // Lines that lie side by side are one run. Others go in blocks, of which the part under the
  // filter stays in the cache.
  const bool areAdjacent = x.lineStep == channels && y.lineStep == channels;
  const int64_t block = areAdjacent ? lines : 64;
  const int64_t origin = filter.begin(0);
  for (int64_t top = 0; top < lines; top += block) {
    for (int64_t i = 0; i < filter.count(); ++i) {
      const int32_t* weights = table + i * filter.mostTaps();
      const int64_t begin = filter.begin(i);
      const int64_t taps = filter.end(i) - begin;
      const T* from = x.data + (begin - origin) * x.pixelStep + top * x.lineStep;
      T* to = y.data + i * y.pixelStep + top * y.lineStep;
      for (int64_t left = areAdjacent ? 1 : std::min(block, lines - top); left > 0; --left) {
        if (channels == 3 && !areAdjacent)
          filterSamples<3>(weights, taps, from, x.pixelStep, to);
        else
          filterRun(weights, taps, from, x.pixelStep, to,
                    areAdjacent ? lines * channels : channels);
        from += x.lineStep;
        to += y.lineStep;
      }
    }
  }
}

/// The two passes, in their order.
struct Passes {
  explicit Passes(const Resample& work)
      : columnsFirst(shrinksMostlyInHeight(work)),
        first(columnsFirst ? work.rows : work.columns, work.interpolation),
        second(columnsFirst ? work.columns : work.rows, work.interpolation) {}

  /// Pillow 13's choice. It also keeps what lies between the passes small.
  static bool shrinksMostlyInHeight(const Resample& work) {
    const int64_t lostRows = work.rows.in - work.rows.scaled;
    return lostRows > 0 && lostRows > 2 * (work.columns.in - work.columns.scaled);
  }
  int64_t tableSize() const { return std::max(first.tableSize(), second.tableSize()); }

  bool columnsFirst;
  AxisFilter first;
  AxisFilter second;
};

template <class T>
void resampleAs(const Resample& work, const T* x, T* y, int64_t stride, void* scratch) {
  const Passes passes(work);
  const int64_t channels = work.channels;
  Lines<const T> in{x, work.columns.in * channels, channels};
  Lines<T> out{y, stride, channels};
  if (passes.columnsFirst) {
    in = in.across();
  } else {
    out = out.across();
  }
  in.data += passes.second.begin(0) * in.lineStep + passes.first.begin(0) * in.pixelStep;
  auto* table = static_cast<int32_t*>(scratch);
  auto* between = reinterpret_cast<T*>(table + passes.tableSize());
  const int64_t line = passes.first.count() * channels;
  filterLines<T>(passes.first, table, passes.second.extent(), channels, in,
                 {between, line, channels});
  filterLines<T>(passes.second, table, passes.first.count(), channels, {between, channels, line},
                 out);
}

}  // namespace

Resample::Span Resample::Span::middleOf(int64_t in, int64_t scaled, int64_t size) {
  const int64_t count = std::min(scaled, size);
  return {in, scaled, std::llrint(static_cast<double>(scaled - count) / 2), count};
}

int64_t scratchBytes(const Resample& work) {
  const Passes passes(work);
  const int64_t between = passes.second.extent() * passes.first.count() * work.channels;
  return passes.tableSize() * int64_t{sizeof(int32_t)} +
         between * (work.type == Type::UInt16 ? 2 : 1);
}

int64_t tapsOf(const Resample::Span& span, Resample::Interpolation interpolation) {
  return AxisFilter(span, interpolation).mostTaps();
}

void listTaps(const Resample::Span& span, Resample::Interpolation interpolation, int64_t* positions,
              float* weights) {
  AxisFilter(span, interpolation).list(positions, weights);
}

void resample(const Resample& work, const void* x, void* y, int64_t stride, void* scratch) {
  if (work.type == Type::UInt16)
    return resampleAs(work, static_cast<const uint16_t*>(x), static_cast<uint16_t*>(y), stride,
                      scratch);
  resampleAs(work, static_cast<const uint8_t*>(x), static_cast<uint8_t*>(y), stride, scratch);
}

}  // namespace ceras::kernels
