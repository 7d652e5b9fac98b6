// What to build next: how much time each change to a circuit would save.
#pragma once

#include "target/target.hpp"

namespace ceras::schedule {

struct Change {
  /// As the report spells it, and as people read it.
  std::string key;
  std::string text;
  target::Target target;
  /// It adds a unit, for whose layers --fit may have found a way round.
  bool addsUnit = false;
};

struct Advice {
  std::string key;
  std::string text;
  double ms = 0;
};

/// None for a target without the rates.
std::vector<Change> changesTo(const target::Target& target);

}  // namespace ceras::schedule
