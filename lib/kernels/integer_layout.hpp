// How an IntegerConv lays out its weights, which is the same on every CPU, and its scratch memory.
#pragma once

#include "vectorized.hpp"

namespace ceras::kernels {

/// Weights come in fours along the sum, as the dot-product instructions take them.
inline constexpr int64_t kQuad = 4;

inline int64_t roundUp(int64_t a, int64_t b) { return divideUp(a, b) * b; }

/// The rows of `channels`, which is [group, row, paddedOutputs] of int32, or of int64 if Wide. The
/// bias is less the zero times the sum of the weights. The ratio is multiplier / 2^shift as
/// float32.
enum ChannelRow { kBiasRow, kWeightSumRow, kMultiplierRow, kShiftRow, kRatioRow, kChannelRows };

/// Whether each result is the floor of sum * ratio + floorOffset(), and float32 serves for that.
inline bool endsInFloats(const IntegerConv& work) {
  const Rounding rounding = work.epilogue.rounding;
  return work.fitsFloats && work.epilogue.type == Type::Int8 &&
         (rounding == Rounding::HalfUp || rounding == Rounding::Floor);
}

inline bool endsAsTflite(const IntegerConv& work) {
  return work.epilogue.type == Type::Int8 && work.epilogue.rounding == Rounding::Tflite;
}

inline float floorOffset(const Epilogue& epilogue) {
  return static_cast<float>(epilogue.zero) + (epilogue.rounding == Rounding::HalfUp ? 0.5F : 0);
}

/// A block of the input's lines is staged with its padding, so that every window is whole. A window
/// is then some runs of consecutive elements.
///
/// The packed weights are [group, panel, quad, kPanel, kQuad], where each run is filled up to whole
/// quads with zeros. Those of a Depthwise, which has one group here, are [tap, paddedOutputs].
struct IntegerLayout {
  explicit IntegerLayout(const IntegerConv& work) {
    const auto& [depth, h, w] = work.axes;
    const bool depthwise = work.method == IntegerConv::Depthwise;
    groups = depthwise ? 1 : work.groups;
    channels = depthwise ? work.groups : work.inputs;
    outputs = depthwise ? work.groups : work.outputs;
    paddedOutputs = roundUp(outputs, kPanel);
    width = (w.out - 1) * w.stride + (w.kernel - 1) * w.dilation + 1;
    lineSize = width * channels;
    lineStep = h.kernel == 1 ? 1 : h.stride;
    halo = (h.kernel - 1) * h.dilation + 1;
    tapsOfARun = w.dilation == 1 ? w.kernel : 1;
    quadsOfARun = divideUp(tapsOfARun * channels, kQuad);
    quads = h.kernel * w.kernel / tapsOfARun * quadsOfARun;
    // Enough rows share each pass over the weights, and few enough stay in the cache.
    constexpr int64_t kCached = 24 << 10;
    const int64_t leastRows = depthwise ? 1 : std::clamp<int64_t>(quads * outputs / 256, 48, 240);
    const int64_t lines =
        std::max({divideUp(leastRows, w.out), depthwise ? 2 * halo : 1,
                  std::min(kCached / (lineStep * lineSize + 1), kCached / (w.out * outputs + 1))});
    linesAtOnce = std::min(lines, h.out);
    tilesAtOnce = suitsWinograd(work) ? divideUp(linesAtOnce, 2) * divideUp(w.out, 2) : 0;
  }

  /// With fewer channels or pixels it saves nothing. With more inputs, four times a sum may not
  /// fit 32 bits.
  static bool suitsWinograd(const IntegerConv& work) {
    const auto suits = [](const Axis& axis) {
      return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.out >= 4;
    };
    return work.method == IntegerConv::Bytes && suits(work.axes[1]) && suits(work.axes[2]) &&
           work.inputs % kQuad == 0 && work.inputs >= 16 && work.inputs <= 2048 &&
           work.outputs >= 16;
  }

  int64_t stagedLines(int64_t lines) const { return (lines - 1) * lineStep + halo; }
  /// Of a tap among the staged elements, from the start of its window.
  int64_t offsetOf(const Axes& axes, int64_t row, int64_t column) const {
    return row * axes[1].dilation * lineSize + column * axes[2].dilation * channels;
  }

  int64_t groups;
  int64_t channels;
  int64_t outputs;
  int64_t paddedOutputs;
  /// Of a staged line, in pixels and in elements.
  int64_t width;
  int64_t lineSize;
  /// In staged lines: from one line of the output to the next, and what one reads.
  int64_t lineStep;
  int64_t halo;
  int64_t tapsOfARun;
  int64_t quadsOfARun;
  int64_t quads;
  int64_t linesAtOnce;
  /// Of 2x2 results; 0 unless it suits integer_winograd.hpp.
  int64_t tilesAtOnce;
};

/// Where each part of a thread's scratch memory begins, in bytes.
struct IntegerScratch {
  /// The rows whose sums are finished together.
  static constexpr int64_t kRows = 48;
  /// A vector may read this far beyond the last staged element.
  static constexpr int64_t kSlack = 128;
  /// The products that make a tile in Winograd's algorithm.
  static constexpr int64_t kTerms = 16;

  IntegerScratch(const IntegerConv& work, const IntegerLayout& layout) {
    const int64_t element = work.method == IntegerConv::Wide ? sizeof(double) : sizeof(int16_t);
    const auto after = [](int64_t start, int64_t size) { return roundUp(start + size, 64); };
    const int64_t taps = volume(work.axes, &Axis::kernel);
    const int64_t tiles = layout.tilesAtOnce;
    // Whole tiles may reach a line and a column further.
    const int64_t lines = layout.stagedLines(layout.linesAtOnce) + (tiles > 0 ? 2 : 0);
    rows = after(0, (lines * layout.lineSize + kSlack) * element);
    steps = after(rows, layout.linesAtOnce * work.axes[2].out * 8);
    sums = after(steps, (work.method == IntegerConv::Depthwise ? taps : layout.quads * kQuad) * 8);
    weights =
        after(sums, std::max(kRows * kWidestTile, tiles > 0 ? kTerms * kRows * kPanel : 0) * 4);
    planes = after(weights, work.method == IntegerConv::Depthwise
                                ? (taps + 1) * 64
                                : layout.quads * kQuad * 2 * kPanel * element);
    planeSize = tiles > 0 ? roundUp(tiles * layout.channels, 64) + 32 : 0;
    results = after(planes, kTerms * planeSize * element);
    bytes = after(results, 4 * tiles * kPanel * 4);
  }

  int64_t rows;
  int64_t steps;
  int64_t sums;
  int64_t weights;
  /// For Winograd's algorithm: a plane of the input for each term, and the sums for each pixel.
  int64_t planes;
  int64_t results;
  int64_t bytes;
  /// In elements. It is odd in cache lines, so that the planes don't evict each other.
  int64_t planeSize;
};

/// One thread's share of one group: lines of the output, counting the batch, and its channels.
struct IntegerPart {
  const IntegerConv& work;
  const IntegerLayout& layout;
  ConvPart range;
  const void* x;
  const void* packed;
  const void* channels;
  const int8_t* table;
  void* y;
  std::byte* scratch;
};

/// Consecutive rows of a Combine. Along a row, each operand has the step 0 or 1.
struct CombinedRows {
  const void* a;
  const void* b;
  void* y;
  int64_t rows;
  int64_t length;
  std::array<int64_t, 2> rowSteps;
  std::array<int64_t, 2> steps;
};

/// What the copy of the integer kernels for one instruction set offers.
struct IntegerKernels {
  void (*conv)(const IntegerPart&);
  void (*combine)(const Combine&, const CombinedRows&);
  /// With a table for every int8.
  void (*lookup)(const int8_t* table, const int8_t* x, int8_t* y, int64_t count);
  /// One line of the output, counting the batch.
  void (*peak)(const Peak&, int64_t line, const void* x, void* y);
  void (*total)(const Total&, int64_t width, const void* x, int32_t* y);
  void (*quantize)(const Quantize&, const float* x, void* y);
  void (*dequantize)(const Dequantize&, const void* x, float* y);
};

/// The best copy for this CPU.
const IntegerKernels& integerKernels();

}  // namespace ceras::kernels
