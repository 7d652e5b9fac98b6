#include "schedule/tiling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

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

/// What a job takes of the unit's buffer, which has the weights unless they have their own.
int64_t bufferedBytes(const JobLoad& load, const Unit& unit) {
  return load.bytes() - (unit.weightBufferBytes > 0 ? load.weightBytes : 0);
}

bool fitsBuffers(const JobLoad& load, const Unit& unit) {
  return (unit.bufferBytes == 0 || bufferedBytes(load, unit) <= unit.bufferBytes) &&
         (unit.weightBufferBytes == 0 || load.weightBytes <= unit.weightBufferBytes);
}

JobLoad leastLoad(const Chain& chain, const Unit& unit) {
  const int64_t rows = chain.grain(kRows);
  return chain.loadOf({Span{0, chain.grain(kImages)}, Span{0, channelGrain(chain, unit)},
                       Span{(chain.whole()[kRows].count - rows) / 2, rows}});
}

class Tiler {
 public:
  Tiler(const Chain& chain, const Unit& unit, const Target& target)
      : chain_(chain), unit_(unit), target_(target), leader_(chain.stages()[0]) {
    if (leader_.rows) pads_ = ops::Window::of(*leader_.layer).value().pads;
  }

  std::vector<Tile> best() {
    const int64_t all = chain_.whole()[kChannels].count;
    const int64_t grain = channelGrain(chain_, unit_);
    const int64_t rows = chain_.whole()[kRows].count;
    images_ = {0, chain_.grain(kImages)};
    // With two buffers, smaller tiles than need be hide more of the transfers.
    const Ints cuts = overlaps(unit_, target_) ? Ints{1, 2, 3, 4, 6, 8, 12, 16, 24, 32} : Ints{1};
    // Of the widths that need as many tiles, the narrowest leaves most room for rows.
    for (int64_t width = grain; width < all + grain; width += grain) {
      if (isEven(width - grain, width)) continue;
      tallest_ = 0;
      for (const int64_t parts : cuts) {
        const int64_t height = std::max(ceilDiv(rows, parts), chain_.grain(kRows));
        if (std::exchange(tallest_, height) != height) consider(tilesOf(std::min(width, all)));
      }
    }
    return forAllImages(std::move(best_));
  }

  static bool overlaps(const Unit& unit, const Target& target) {
    return target.isTimed() && unit.doubleBuffer && unit.depth() > 1;
  }

 private:
  /// For one image. Empty if the limits allow none.
  std::vector<Tile> tilesOf(int64_t width) {
    const int64_t all = chain_.whole()[kChannels].count;
    const int64_t rest = all % width;
    const std::vector<Span> rows = rowsFor({0, width});
    const std::vector<Span> last = rest > 0 ? rowsFor({all - rest, rest}) : rows;
    std::vector<Tile> tiles;
    if (rows.empty() || last.empty()) return tiles;
    for (int64_t first = 0; first < all && tiles.size() <= kMostTiles; first += width) {
      for (const Span& span : first + width > all ? last : rows)
        tiles.push_back({images_, {first, std::min(width, all - first)}, span});
    }
    return tiles;
  }

  void consider(std::vector<Tile> tiles) {
    if (tiles.empty()) return;
    double bytes = 0;
    for (size_t i = 0; i < tiles.size(); ++i)
      bytes += static_cast<double>(loadOf(chain_, unit_, tiles, i).bytes());
    const Score score{tiles.size() > kMostTiles, target_.isTimed() ? timeOf(tiles) : 0, bytes};
    if (!best_.empty() && score > least_) return;
    least_ = score;
    best_ = std::move(tiles);
  }

  /// Of these jobs alone, and of what the CPU does for them.
  double timeOf(const std::vector<Tile>& tiles) const {
    const target::CpuProfile& cpu = target_.cpuProfile.value();
    const auto depth = static_cast<size_t>(unit_.depth());
    Pipeline pipeline(target_);
    double now = 0;
    double cpuNs = 0;
    for (size_t i = 0; i < tiles.size(); ++i) {
      const JobLoad load = loadOf(chain_, unit_, tiles, i);
      if (i >= depth) now = pipeline.finish(i - depth);
      pipeline.start(unit_, load, -1, now);
      const Side inner = unit_.channelsLast ? kChannels : kRows;
      const bool isJoined = !unit_.strided && tiles[i][inner] != chain_.whole()[inner];
      const auto copied = static_cast<double>(isJoined ? load.resultBytes : 0);
      cpuNs +=
          cpu.nsOf({plan::Charge::Job, 1}) + cpu.nsOf({plan::Charge::Copy, 2 * copied, copied});
    }
    return std::round(pipeline.finish(tiles.size() - 1) + cpuNs);
  }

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

  bool fits(const Tile& tile) const { return fitsBuffers(chain_.loadOf(tile), unit_); }
  bool fits(const Span& channels, const Span& rows) const {
    return fits({images_, channels, rows});
  }

  Span tallest(const Span& channels, int64_t first) const {
    const int64_t grain = chain_.grain(kRows);
    int64_t fitting = 0;
    for (int64_t beyond = std::min(chain_.whole()[kRows].count - first, tallest_) / grain + 1;
         fitting + 1 < beyond;) {
      const int64_t middle = std::midpoint(fitting, beyond);
      (fits(channels, {first, middle * grain}) ? fitting : beyond) = middle;
    }
    return {first, fitting * grain};
  }

  /// Whether there are too many tiles, then their time and their bytes.
  using Score = std::tuple<bool, double, double>;

  const Chain& chain_;
  const Unit& unit_;
  const Target& target_;
  const Chain::Stage& leader_;
  Span images_;
  Ints pads_;
  /// The most rows that a tile may have.
  int64_t tallest_ = 0;
  std::vector<Tile> best_;
  Score least_;
};

std::string whyTooLarge(const Chain& chain, const Unit& unit) {
  const JobLoad least = leastLoad(chain, unit);
  const bool isWhole = least.bytes() == chain.loadOf(chain.whole()).bytes();
  const char* subject = isWhole ? "it cannot be tiled, and" : "its smallest tile";
  const auto text = [](int64_t bytes) { return withCommas(static_cast<double>(bytes)); };
  if (unit.weightBufferBytes > 0 && least.weightBytes > unit.weightBufferBytes)
    return fmt::format("{} has {} bytes of weights, and their buffer holds {}", subject,
                       text(least.weightBytes), text(unit.weightBufferBytes));
  if (fitsBuffers(least, unit))
    return fmt::format("no tiles fit both the buffer of {} bytes and the other limits",
                       text(unit.bufferBytes > 0 ? unit.bufferBytes : unit.weightBufferBytes));
  return fmt::format("{} takes {} bytes, and the buffer holds {}", subject,
                     text(bufferedBytes(least, unit)), text(unit.bufferBytes));
}

Tiling tilingOf(const Chain& chain, const Unit& unit, const Target& target) {
  const bool fitsWhole = fitsBuffers(chain.loadOf(chain.whole()), unit);
  if (fitsWhole && !Tiler::overlaps(unit, target)) return {{chain.whole()}};
  std::vector<Tile> tiles;
  if (canFit(chain, unit)) tiles = Tiler(chain, unit, target).best();
  if (!tiles.empty() && tiles.size() <= kMostTiles) return {std::move(tiles)};
  if (fitsWhole) return {{chain.whole()}};
  return {{},
          tiles.empty() ? whyTooLarge(chain, unit)
                        : fmt::format("it would take more than {} tiles", withCommas(kMostTiles))};
}

}  // namespace

const Tiling& Tilings::of(const Chain& chain, const Unit& unit, const Target& target) {
  static const Tiling unsized{{}, "the buffer needs its size, which --input-shape gives"};
  const bool hasBuffer = unit.bufferBytes > 0 || unit.weightBufferBytes > 0;
  if (!chain.isStatic() && hasBuffer) return unsized;
  Ints signature = chain.signature();
  const Chain::Stage& leader = chain.stages()[0];
  signature.push_back(leader.layer->attrs().has("group") ? 1 : 0);
  if (leader.rows)
    std::ranges::copy(ops::Window::of(*leader.layer).value().pads, std::back_inserter(signature));
  const auto [known, isNew] = known_.try_emplace({unit.name, std::move(signature)});
  if (isNew) known->second = tilingOf(chain, unit, target);
  return known->second;
}

double leastShare(const Chain& chain, const Unit& unit) {
  const JobLoad least = leastLoad(chain, unit);
  const auto share = [](int64_t bytes, int64_t room) {
    return room > 0 ? static_cast<double>(bytes) / static_cast<double>(room) : 0;
  };
  return std::max(share(bufferedBytes(least, unit), unit.bufferBytes),
                  share(least.weightBytes, unit.weightBufferBytes));
}

bool keepsWeights(const Unit& unit, const std::vector<Tile>& tiles, size_t tile) {
  return unit.weightBufferBytes > 0 && tile > 0 &&
         tiles[tile][kChannels] == tiles[tile - 1][kChannels];
}

JobLoad loadOf(const Chain& chain, const Unit& unit, const std::vector<Tile>& tiles, size_t tile) {
  JobLoad load = chain.loadOf(tiles[tile]);
  if (keepsWeights(unit, tiles, tile)) load.weightBytes = 0;
  return load;
}

}  // namespace ceras::schedule
