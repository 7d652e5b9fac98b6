#include "schedule/tiling.hpp"

#include <algorithm>
#include <numeric>

#include "ops/window.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"

namespace ceras::schedule {
namespace {

constexpr size_t kMostTiles = 1 << 14;

int64_t channelGrain(const Chain& chain, const Unit& unit) {
  const int64_t all = chain.whole()[kChannels].count;
  int64_t grain = chain.grain(kChannels);
  for (const char* key : {"out_channels", "in_channels"}) {
    if (key[0] == 'o' || chain.stages()[0].groups > 1)
      grain = std::lcm(grain, std::min(unit.limit(key).multipleOf, all));
  }
  return std::min(grain, all);
}

class Tiler {
 public:
  Tiler(const Chain& chain, const Unit& unit)
      : chain_(chain), unit_(unit), leader_(chain.stages()[0]) {
    if (leader_.rows) pads_ = ops::Window::of(*leader_.layer).value().pads;
  }

  std::vector<Tile> best() {
    const int64_t all = chain_.whole()[kChannels].count;
    const int64_t grain = channelGrain(chain_, unit_);
    images_ = {0, chain_.grain(kImages)};
    std::vector<Tile> tiles;
    int64_t least = INT64_MAX;
    // Of the widths that need as many tiles, the narrowest leaves most room for rows.
    for (int64_t width = grain; width < all + grain; width += grain) {
      if (isEven(width - grain, width)) continue;
      const int64_t own = std::min(width, all);
      const int64_t rest = all % own;
      const std::vector<Span> rows = rowsFor({0, own});
      const std::vector<Span> last = rest > 0 ? rowsFor({all - rest, rest}) : rows;
      const int64_t bytes =
          all / own * bytesOf({0, own}, rows) + (rest > 0 ? bytesOf({all - rest, rest}, last) : 0);
      if (rows.empty() || last.empty() || bytes > least) continue;
      least = bytes;
      tiles.clear();
      for (int64_t first = 0; first < all && tiles.size() <= kMostTiles; first += own) {
        for (const Span& span : first + own > all ? last : rows)
          tiles.push_back({images_, {first, std::min(own, all - first)}, span});
      }
    }
    return forAllImages(std::move(tiles));
  }

 private:
  /// Whether the `narrower` width is allowed, and needs no more tiles than `width`.
  bool isEven(int64_t narrower, int64_t width) const {
    const int64_t all = chain_.whole()[kChannels].count;
    return narrower > 0 && ceilDiv(all, narrower) == ceilDiv(all, width) && allows({0, narrower}) &&
           (all % narrower == 0 || allows({0, all % narrower}));
  }

  std::vector<Tile> forAllImages(std::vector<Tile> tiles) const {
    const size_t each = tiles.size();
    const int64_t images = chain_.whole()[kImages].count;
    for (int64_t at = images_.count; each > 0 && at < images && tiles.size() <= kMostTiles; ++at) {
      for (size_t i = 0; i < each; ++i) tiles.push_back({Span{at, 1}, tiles[i][1], tiles[i][2]});
    }
    return tiles;
  }

  int64_t bytesOf(const Span& channels, const std::vector<Span>& rows) const {
    int64_t bytes = 0;
    for (const Span& span : rows) bytes += chain_.bytesOf({images_, channels, span});
    return bytes;
  }

  bool allows(const Span& channels) const {
    if (channels == chain_.whole()[kChannels]) return true;
    const Tile out = chain_.partsOf({images_, channels, chain_.whole()[kRows]})[0];
    const int64_t reads = leader_.inputOf(out)[kChannels].count;
    const int64_t groups = leader_.layer->attrs().has("group") && leader_.groups > 1
                               ? leader_.groups * reads / leader_.in[kChannels].count
                               : 1;
    const Limit& group = unit_.limit("group");
    return unit_.limit("out_channels").allows(out[kChannels].count) &&
           unit_.limit("in_channels").allows(reads) &&
           (group.allows(groups) ||
            (group.depthwise && groups == reads && reads == out[kChannels].count));
  }

  bool allowsRows(const Span& rows) {
    const Tile out = chain_.partsOf({images_, chain_.whole()[kChannels], rows})[0];
    if (leader_.rows) {
      const auto [above, below] = leader_.padsOf(out[kRows]);
      pads_[0] = above;
      pads_[pads_.size() / 2] = below;
    }
    return unit_.limit("height").allows(leader_.inputOf(out)[kRows].count) &&
           unit_.limit("pad").allows(pads_);
  }

  /// The tallest tiles from the top down. It goes back only where the limits leave no way on.
  std::vector<Span> rowsFor(const Span& channels) {
    const int64_t all = chain_.whole()[kRows].count;
    const int64_t grain = chain_.grain(kRows);
    std::vector<Span> spans;
    std::vector<bool> hopeless(all + 1);
    if (!allows(channels)) return spans;
    for (Span next = tallest(channels, 0); next.first < all;) {
      if (next.count < grain) {
        hopeless[next.first] = true;
        if (spans.empty()) break;
        next = {spans.back().first, spans.back().count - grain};
        spans.pop_back();
      } else if (hopeless[next.first + next.count] || !fits(channels, next) || !allowsRows(next)) {
        next.count -= grain;
      } else {
        spans.push_back(next);
        next = tallest(channels, next.first + next.count);
      }
    }
    return spans;
  }

  bool fits(const Span& channels, const Span& rows) const {
    return chain_.bytesOf({images_, channels, rows}) <= unit_.bufferBytes;
  }

  Span tallest(const Span& channels, int64_t first) const {
    const int64_t grain = chain_.grain(kRows);
    int64_t fitting = 0;
    for (int64_t beyond = (chain_.whole()[kRows].count - first) / grain + 1;
         fitting + 1 < beyond;) {
      const int64_t middle = std::midpoint(fitting, beyond);
      (fits(channels, {first, middle * grain}) ? fitting : beyond) = middle;
    }
    return {first, fitting * grain};
  }

  const Chain& chain_;
  const Unit& unit_;
  const Chain::Stage& leader_;
  Span images_;
  Ints pads_;
};

}  // namespace

int64_t leastBytes(const Chain& chain, const Unit& unit) {
  const int64_t rows = chain.grain(kRows);
  return chain.bytesOf({Span{0, chain.grain(kImages)}, Span{0, channelGrain(chain, unit)},
                        Span{(chain.whole()[kRows].count - rows) / 2, rows}});
}

Tiling tilingOf(const Chain& chain, const Unit& unit) {
  if (unit.bufferBytes == 0) return {{chain.whole()}};
  if (!chain.isStatic()) return {{}, "the buffer needs its size, which --input-shape gives"};
  const int64_t bytes = chain.bytesOf(chain.whole());
  if (bytes <= unit.bufferBytes) return {{chain.whole()}};
  const int64_t least = leastBytes(chain, unit);
  std::vector<Tile> tiles =
      least <= unit.bufferBytes ? Tiler(chain, unit).best() : std::vector<Tile>();
  if (tiles.size() > kMostTiles)
    return {{}, fmt::format("it would take more than {} tiles", withCommas(kMostTiles))};
  if (!tiles.empty()) return {std::move(tiles)};
  const std::string room = withCommas(static_cast<double>(unit.bufferBytes));
  if (least <= unit.bufferBytes)
    return {{}, fmt::format("no tiles fit both the buffer of {} bytes and the other limits", room)};
  return {{},
          fmt::format("{} takes {} bytes, and the buffer holds {}",
                      least == bytes ? "it cannot be tiled, and" : "its smallest tile",
                      withCommas(static_cast<double>(least)), room)};
}

}  // namespace ceras::schedule
