// Cuts a chain's result into tiles whose jobs fit a unit's buffer. It is a schedule, and changes no
// result.
#pragma once

#include "schedule/chain.hpp"

namespace ceras::schedule {

struct Tiling {
  /// By image, then by channels, then by rows. Empty if there is an objection.
  std::vector<Tile> tiles;
  std::string objection;
};

/// Finds the tiles whose jobs take the least time, or without rates the fewest bytes, of those that
/// keep to a unit's limits. It remembers them, since models repeat themselves and --fit asks often.
class Tilings {
 public:
  /// `unit` is one of the target's, and the target is always the same.
  const Tiling& of(const Chain& chain, const Unit& unit, const Target& target);

 private:
  std::map<std::pair<std::string, Ints>, Tiling> known_;
};

/// The share of the fullest buffer that the job of the smallest tile takes, wherever that lies.
double leastShare(const Chain& chain, const Unit& unit);
inline bool canFit(const Chain& chain, const Unit& unit) {
  return chain.isStatic() && leastShare(chain, unit) <= 1;
}

/// Whether the unit has the weights for one of these tiles from the tile before.
bool keepsWeights(const Unit& unit, const std::vector<Tile>& tiles, size_t tile);
JobLoad loadOf(const Chain& chain, const Unit& unit, const std::vector<Tile>& tiles, size_t tile);

}  // namespace ceras::schedule
