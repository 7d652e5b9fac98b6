// Winograd's F(2x2, 3x3) and F(4x4, 3x3), after Lavin and Gray (2016): transform each tile of the
// input, take one matrix product for each of its taps, and transform back. Part of simd.hpp.

template <int Size>
using Line = std::array<Vector, Size>;

inline Line<4> toTaps(const Line<4>& d) {
  return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
}

inline Line<6> toTaps(const Line<6>& d) {
  const Vector even = d[4] - 4 * d[2];
  const Vector odd = d[3] - 4 * d[1];
  const Vector outer = d[4] - d[2];
  const Vector inner = d[3] - d[1];
  return {4 * (d[0] - d[2]) + outer, even + odd,        even - odd,
          outer + 2 * inner,         outer - 2 * inner, (d[5] - d[3]) - 4 * inner};
}

inline Line<2> fromTaps(const Line<4>& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }

inline Line<4> fromTaps(const Line<6>& m) {
  const Vector nearSum = m[1] + m[2];
  const Vector nearGap = m[1] - m[2];
  const Vector farSum = m[3] + m[4];
  const Vector farGap = m[3] - m[4];
  return {m[0] + nearSum + farSum, nearGap + 2 * farGap, nearSum + 4 * farSum,
          nearGap + 8 * farGap + m[5]};
}

/// Where a tile's results start.
struct TileCorner {
  TileCorner(const Tiling& tiling, int64_t tile)
      : image(tile / tiling.across / tiling.down),
        top(tile / tiling.across % tiling.down * tiling.side),
        left(tile % tiling.across * tiling.side) {}
  int64_t image;
  int64_t top;
  int64_t left;
};

/// Writes taps[tap * tapStride + channel].
template <int Size>
void transformInput(const Conv& work, const TileCorner& corner, const Real* x, const Real* zeros,
                    Real* taps, int64_t tapStride) {
  const Axis& h = work.axes[1];
  const Axis& w = work.axes[2];
  const int64_t channels = work.inputs;
  std::array<std::array<const Real*, Size>, Size> pixels;
  for (int i = 0; i < Size; ++i) {
    for (int j = 0; j < Size; ++j) {
      const int64_t r = corner.top - h.padBegin + i;
      const int64_t c = corner.left - w.padBegin + j;
      const bool inside = r >= 0 && r < h.in && c >= 0 && c < w.in;
      pixels[i][j] = inside ? x + ((corner.image * h.in + r) * w.in + c) * channels : zeros;
    }
  }
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);  // The last vector overlaps.
    std::array<Line<Size>, Size> half;
    for (int i = 0; i < Size; ++i) {
      Line<Size> line;
#pragma GCC unroll 6
      for (int j = 0; j < Size; ++j) line[j] = load(pixels[i][j] + channel);
      line = toTaps(line);
#pragma GCC unroll 6
      for (int j = 0; j < Size; ++j) half[j][i] = line[j];
    }
    for (int j = 0; j < Size; ++j) {
      const Line<Size> line = toTaps(half[j]);
#pragma GCC unroll 6
      for (int i = 0; i < Size; ++i) store(taps + (i * Size + j) * tapStride + channel, line[i]);
    }
  }
}

/// Writes tile[position * kTileWidth], for one vector of channels.
template <int Size>
void transformOutput(const Real* taps, int64_t tapStride, const Real* bias, Real* tile) {
  constexpr int kSide = Size - 2;
  std::array<Line<Size>, kSide> half;
#pragma GCC unroll 6
  for (int j = 0; j < Size; ++j) {
    Line<Size> column;
#pragma GCC unroll 6
    for (int i = 0; i < Size; ++i) column[i] = load(taps + (i * Size + j) * tapStride);
    const Line<kSide> line = fromTaps(column);
#pragma GCC unroll 4
    for (int i = 0; i < kSide; ++i) half[i][j] = line[i];
  }
  const Vector shift = load(bias);
#pragma GCC unroll 4
  for (int i = 0; i < kSide; ++i) {
    const Line<kSide> line = fromTaps(half[i]);
#pragma GCC unroll 4
    for (int j = 0; j < kSide; ++j) store(tile + (i * kSide + j) * kTileWidth, line[j] + shift);
  }
}

/// Copies the part of a tile that lies inside the image.
template <int Side>
void storeTile(const Conv& work, const TileCorner& corner, const Real* tile, int64_t width,
               Real* y) {
  const Axis& h = work.axes[1];
  const Axis& w = work.axes[2];
  const int64_t stride = work.outputs;
  const int64_t rows = std::min<int64_t>(Side, h.out - corner.top);
  const int64_t columns = std::min<int64_t>(Side, w.out - corner.left);
  const int64_t lineStride = w.out * stride;
  y += (corner.image * h.out + corner.top) * lineStride + corner.left * stride;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const Real* from = tile + (i * Side + j) * kTileWidth;
      Real* to = y + i * lineStride + j * stride;
      if (width < kTileWidth) std::copy_n(from, width, to);
      for (int v = 0; width == kTileWidth && v < kTileVectors; ++v)
        store(to + v * kLanes, load(from + v * kLanes));
    }
  }
}

template <int Size>
void winogradTiles(const Conv& work, const ConvPart& part, const Real* x, const Real* packed,
                   Real* y, std::byte* scratch) {
  constexpr int kSide = Size - 2;
  const Tiling tiling(work);
  const int64_t panelSize = (1 + tiling.taps * work.inputs) * kPanel;
  // The extra cache line keeps the taps out of each other's cache sets.
  const int64_t inStride = tiling.tilesAtOnce * work.inputs + kPanel;
  const int64_t outStride = tiling.tilesAtOnce * kTileWidth + kPanel;
  auto* const sums = reinterpret_cast<Real*>(scratch);
  Real* const taps = sums + tiling.taps * outStride;
  auto** const rows = reinterpret_cast<const Real**>(taps + tiling.taps * inStride);
  auto* const zeros = reinterpret_cast<Real*>(rows + tiling.tilesAtOnce);
  std::fill_n(zeros, work.inputs, Real{0});
  for (int64_t i = 0; i < tiling.tilesAtOnce; ++i) rows[i] = taps + i * work.inputs;
  alignas(Vector) std::array<Real, kSide * kSide * kTileWidth> tile{};

  const int64_t total = part.lastRow - part.firstRow;
  const int64_t blockTiles =
      divideUp(divideUp(total, divideUp(total, tiling.tilesAtOnce)), kTileRows) * kTileRows;
  for (int64_t first = part.firstRow; first < part.lastRow; first += blockTiles) {
    const int64_t count = std::min(blockTiles, part.lastRow - first);
    for (int64_t i = 0; i < count; ++i)
      transformInput<Size>(work, {tiling, first + i}, x, zeros, taps + i * work.inputs, inStride);
    for (int64_t output = part.firstOutput; output < part.lastOutput; output += kTileWidth) {
      const int64_t width = std::min(kTileWidth, part.lastOutput - output);
      const int64_t next = output + width < part.lastOutput ? output + width : part.firstOutput;
      const Real* weights = columnOf(packed, panelSize, output) + kPanel;
      for (int64_t tap = 0; tap < tiling.taps; ++tap, weights += work.inputs * kPanel) {
        const Real* ahead = tap + 1 < tiling.taps ? weights + work.inputs * kPanel
                                                  : columnOf(packed, panelSize, next);
        multiply({rows, count, 1, work.inputs, tap * inStride, weights, panelSize, nullptr, false,
                  sums + tap * outStride, kTileWidth, Bounds(), ahead},
                 width);
      }
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t lane = 0; lane < width; lane += kLanes) {
          transformOutput<Size>(sums + i * kTileWidth + lane, outStride,
                                columnOf(packed, panelSize, output + lane), &tile[lane]);
        }
        if (work.activation.kind != Activation::None)
          activateRun(work.activation, tile.data(), tile.data(), tile.size());
        storeTile<kSide>(work, {tiling, first + i}, tile.data(), width, y + output);
      }
    }
  }
}

inline void winogradConv(const Conv& work, const ConvPart& part, const Real* x, const Real* packed,
                         Real* y, std::byte* scratch) {
  (work.method == Conv::Winograd4 ? winogradTiles<6> : winogradTiles<4>)(work, part, x, packed, y,
                                                                         scratch);
}
