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

/// The tiles whose jobs take the fewest bytes in all, of those that keep to the unit's limits.
Tiling tilingOf(const Chain& chain, const Unit& unit);

/// What the job of the smallest tile takes, wherever that lies.
int64_t leastBytes(const Chain& chain, const Unit& unit);

}  // namespace ceras::schedule
