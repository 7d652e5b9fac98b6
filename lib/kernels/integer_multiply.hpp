// The matrix product of an integer convolution, and the end of its sums. Part of
// integer_shared.hpp.

/// Some rows of the staged input times some columns of the weights.
template <class D>
struct Product {
  const typename D::Staged* const* rows;
  /// Where each step reads, from the start of a row.
  const int64_t* steps;
  int64_t stepCount;
  const typename D::Weight* weights;
  int64_t panelSize;
  std::array<typename D::Sum, D::kVectors> start;
  /// The sums go here, kVectors for each row.
  typename D::Sum* sums;
  /// With a Shortcut the results go here instead.
  int8_t* y;
  int64_t yStride;
  int64_t width;
  const int32_t* ratios;
  const Epilogue* epilogue;
  /// The next weights, which are fetched meanwhile.
  const char* ahead;
};

/// An instruction set may overload this.
template <class D, int Vectors>
inline void stepRow(D /*dot*/, typename D::Sum (&sums)[Vectors], typename D::Row row,
                    const typename D::Column (&columns)[Vectors]) {
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) sums[v] = D::step(sums[v], row, columns[v]);
}

template <class D, int Rows, int Vectors, class Way>
__attribute__((flatten)) void multiplyTile(const Product<D>& product, int64_t firstRow) {
  constexpr int64_t kWidth = sizeof(typename D::Sum) / sizeof(typename D::Sum{}[0]);
  typename D::Sum sums[Rows][Vectors];  // GCC keeps a std::array of these in memory.
  const typename D::Staged* rows[Rows];
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    rows[r] = product.rows[firstRow + r];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[r][v] = product.start[v];
  }
  const typename D::Weight* weights = product.weights;
  const int64_t panelSize = product.panelSize;
  const int64_t* step = product.steps;
  const int64_t* const end = step + product.stepCount;
  const char* ahead = product.ahead + firstRow / D::kRows * product.stepCount * 32;
  do {
    typename D::Column columns[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v)
      columns[v] = loadAs<typename D::Column>(weights + v * kWidth / kPanel * panelSize +
                                              v * kWidth % kPanel * D::kDepth);
    if constexpr (D::kIsPacked && Vectors == 4)
      __builtin_prefetch(std::exchange(ahead, ahead + 32), 0, 2);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) stepRow(D(), sums[r], D::row(rows[r] + *step), columns);
    weights += kPanel * D::kDepth;
  } while (++step != end);
  if constexpr (std::is_void_v<Way>) {
    typename D::Sum* to = product.sums + firstRow % IntegerScratch::kRows * D::kVectors;
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) to[r * D::kVectors + v] = sums[r][v];
    }
  } else {
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i)
      sums[i / Vectors][i % Vectors] = Way::settled(sums[i / Vectors][i % Vectors]);
    const Way way(*product.epilogue);
    const auto [y, stride, width, ratios] =
        std::tuple(product.y, product.yStride, product.width, product.ratios);
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      way.template storeRow<Vectors>(sums[r][0], sums[r][1 % Vectors], sums[r][2 % Vectors],
                                     sums[r][3 % Vectors], ratios, y + (firstRow + r) * stride,
                                     width);
    }
  }
}

template <class D, class Way, int... Index>
constexpr auto integerTiles(std::integer_sequence<int, Index...> /*indices*/) {
  return std::array{multiplyTile<D, Index % D::kRows + 1, Index / D::kRows + 1, Way>...};
}

template <class D, class Way = void>
void multiplyRows(const Product<D>& product, int64_t first, int64_t last, int64_t vectors) {
  static constexpr auto kTiles =
      integerTiles<D, Way>(std::make_integer_sequence<int, D::kRows * D::kVectors>());
  for (int64_t row = first; row < last; row += D::kRows)
    kTiles[(vectors - 1) * D::kRows + std::min<int64_t>(D::kRows, last - row) - 1](product, row);
}

/// Where some sums belong: the part's group has these outputs from pixel `pixel` on.
struct Block {
  int64_t pixel;
  int64_t pixels;
  int64_t output;
  int64_t width;
};

template <class T>
inline const T* channelRow(const IntegerPart& part, ChannelRow row, int64_t output) {
  return static_cast<const T*>(part.channels) +
         (part.range.group * kChannelRows + row) * part.layout.paddedOutputs + output;
}

inline int64_t placeOf(const IntegerPart& part, int64_t pixel, int64_t output) {
  return (pixel * part.layout.groups + part.range.group) * part.layout.outputs + output;
}

inline Finisher finisherFor(const IntegerPart& part, int64_t output) {
  return {loadAs<Ints>(channelRow<int32_t>(part, kMultiplierRow, output)),
          loadAs<Ints>(channelRow<int32_t>(part, kShiftRow, output)), part.work.epilogue};
}

inline void finishBlock(const IntegerPart& part, const Block block, const Ints* sums,
                        int64_t vectors) {
  const Type type = part.work.epilogue.type;
  const int64_t stride = part.layout.groups * part.layout.outputs;
  void* const y = part.y;
  for (int64_t c = 0; c < block.width; c += kLanes) {
    const Finisher finish = finisherFor(part, block.output + c);
    const int64_t at = placeOf(part, block.pixel, block.output + c);
    for (int64_t row = 0; row < block.pixels; ++row)
      storeEnded(finish(sums[row * vectors + c / kLanes]), type, y, at + row * stride,
                 block.width - c);
  }
}

inline void finishBlock(const IntegerPart& part, const Block block, const Doubles* sums,
                        int64_t vectors) {
  using Both = std::array<Longs, 2>;
  const Epilogue epilogue = part.work.epilogue;
  for (int64_t c = 0; c < block.width; c += kLanes) {
    const auto bias = loadAs<Both>(channelRow<int64_t>(part, kBiasRow, block.output + c));
    const auto multipliers =
        loadAs<Both>(channelRow<int64_t>(part, kMultiplierRow, block.output + c));
    const auto shifts = loadAs<Both>(channelRow<int64_t>(part, kShiftRow, block.output + c));
    for (int64_t row = 0; row < block.pixels; ++row) {
      const Doubles* own = sums + row * vectors + 2 * c / kLanes;
      const Both v{__builtin_convertvector(own[0], Longs) + bias[0],
                   __builtin_convertvector(own[1], Longs) + bias[1]};
      Ints result{};
      if (part.work.fitsLongs)
        result = endedLongs({v[0] * multipliers[0], v[1] * multipliers[1]}, shifts, epilogue);
      for (int i = 0; !part.work.fitsLongs && i < kLanes; ++i) {
        const auto [half, lane] = std::pair(2 * i / kLanes, i % (kLanes / 2));
        result[i] =
            static_cast<int32_t>(end(epilogue, scale(v[half][lane], multipliers[half][lane],
                                                     shifts[half][lane], epilogue.rounding)));
      }
      storeEnded(result, epilogue.type, part.y, placeOf(part, block.pixel + row, block.output + c),
                 block.width - c);
    }
  }
}

/// There are D::kVectors sums for each pixel.
template <class D, class Way>
void finishSums(const IntegerPart& part, const Block& block, const typename D::Sum* sums) {
  if constexpr (Way::kExists && std::is_base_of_v<PairDot, D>) {
    if (endsInFloats(part.work))
      return Way::storeRows(part.work.epilogue, sums,
                            channelRow<int32_t>(part, kRatioRow, block.output), block.pixels,
                            static_cast<int8_t*>(part.y) + placeOf(part, block.pixel, block.output),
                            part.layout.groups * part.layout.outputs, block.width);
  }
  if constexpr (Way::kExists && D::kIsPacked) {
    if (endsAsTflite(part.work))
      return Way::storeRoundedTwice(
          part, channelRow<int32_t>(part, kBiasRow, block.output), sums, block.pixels,
          static_cast<int8_t*>(part.y) + placeOf(part, block.pixel, block.output), block.width);
  }
  finishBlock(part, block, sums, D::kVectors);
}

/// Multiplies staged lines by the part's weights. `Packed` is the type of those.
template <class D, class Packed, class Way>
class LineMultiplier {
 public:
  using Staged = typename D::Staged;
  using Weight = typename D::Weight;
  static constexpr int kOffset = D::kOffset;

  explicit LineMultiplier(const IntegerPart& part)
      : part_(part), layout_(part.layout), scratch_(part.work, layout_) {
    const Axis& h = part.work.axes[1];
    const Axis& w = part.work.axes[2];
    auto* steps = reinterpret_cast<int64_t*>(part.scratch + scratch_.steps);
    product_.steps = steps;
    for (int64_t i = 0; i < h.kernel; ++i) {
      for (int64_t j = 0; j < w.kernel; j += layout_.tapsOfARun) {
        const int64_t run = layout_.offsetOf(part.work.axes, i, j);
        for (int64_t k = 0; k < layout_.quadsOfARun * kQuad; k += D::kDepth) *steps++ = run + k;
      }
    }
    product_.stepCount = steps - product_.steps;
    auto** rows = reinterpret_cast<const Staged**>(part.scratch + scratch_.rows);
    product_.rows = rows;
    for (int64_t line = 0; line < layout_.linesAtOnce; ++line) {
      const Staged* start = reinterpret_cast<const Staged*>(part.scratch) +
                            line * layout_.lineStep * layout_.lineSize;
      for (int64_t column = 0; column < w.out; ++column)
        *rows++ = start + column * w.stride * layout_.channels;
    }
    product_.panelSize = layout_.quads * kQuad * kPanel;
    product_.sums = reinterpret_cast<typename D::Sum*>(part.scratch + scratch_.sums);
    product_.yStride = layout_.groups * layout_.outputs;
    product_.epilogue = &part.work.epilogue;
  }

  void operator()(int64_t firstLine, int64_t lines) {
    const int64_t width = part_.work.axes[2].out;
    const ConvPart& range = part_.range;
    for (int64_t output = range.firstOutput; output < range.lastOutput; output += kTileWidth) {
      const Block block{firstLine * width, lines * width, output,
                        std::min(kTileWidth, range.lastOutput - output)};
      takeWeights(block);
      multiply(block);
    }
  }

 private:
  static constexpr int64_t kWidth = sizeof(typename D::Sum) / sizeof(typename D::Sum{}[0]);
  static constexpr int64_t kTileWidth = D::kVectors * kWidth;

  void takeWeights(const Block& block) {
    const Packed* packed =
        static_cast<const Packed*>(part_.packed) +
        (part_.range.group * layout_.paddedOutputs + block.output) / kPanel * product_.panelSize;
    product_.ahead =
        reinterpret_cast<const char*>(packed + product_.panelSize * divideUp(block.width, kPanel));
    if constexpr (D::kIsPacked) {
      product_.weights = packed;
    } else {
      auto* widened = reinterpret_cast<Weight*>(part_.scratch + scratch_.weights);
      product_.weights = widened + block.output % kPanel * D::kDepth;
      if (block.output % kPanel != 0 || std::exchange(widenedFrom_, packed) == packed) return;
      for (int64_t at = 0; at < product_.panelSize * divideUp(block.width, kPanel);
           at += kQuad * kPanel)
        D::widen(packed + at, widened + at);
    }
  }

  void multiply(const Block& block) {
    // A Finisher takes whole vectors of int32.
    const int64_t vectors = roundUp(block.width, kLanes) / kWidth;
    if constexpr (std::is_same_v<typename D::Sum, Ints>) {
      for (int64_t v = 0; v < vectors; ++v) {
        const int32_t* bias = channelRow<int32_t>(part_, kBiasRow, block.output + v * kLanes);
        product_.start[v] =
            plus(loadAs<Ints>(bias),
                 loadAs<Ints>(bias + kWeightSumRow * layout_.paddedOutputs) * -kOffset);
      }
    }
    if constexpr (Way::kExists && D::kIsPacked) {
      if (endsInFloats(part_.work)) {
        product_.y = static_cast<int8_t*>(part_.y) + placeOf(part_, block.pixel, block.output);
        product_.width = block.width;
        product_.ratios = channelRow<int32_t>(part_, kRatioRow, block.output);
        return multiplyRows<D, Way>(product_, 0, block.pixels, vectors);
      }
    }
    for (int64_t row = 0; row < block.pixels; row += IntegerScratch::kRows) {
      const int64_t count = std::min(IntegerScratch::kRows, block.pixels - row);
      multiplyRows<D>(product_, row, row + count, vectors);
      finishSums<D, Way>(part_, {block.pixel + row, count, block.output, block.width},
                         product_.sums);
    }
  }

  const IntegerPart& part_;
  const IntegerLayout& layout_;
  IntegerScratch scratch_;
  Product<D> product_{};
  const Packed* widenedFrom_ = nullptr;
};
