// What a placement costs, and how --fit changed that.
#pragma once

#include "schedule/placement.hpp"

namespace ceras::schedule {

/// Of some layers and the tensors at them. All are whole numbers, so that sums are exact.
struct Cost {
  using Rank = std::array<double, 7>;

  /// Those on the CPU, and one for each layer there, if the target must have them all.
  double strayMacs = 0;
  /// 0 unless the target is timed.
  double picoseconds = 0;
  double cpuMacs = 0;
  /// To split a sum is exact in floats, but in integers each part is rounded.
  double roundedSums = 0;
  /// Those that cross, and those that units load into their buffers besides.
  double bytes = 0;
  double cpuLayers = 0;
  double circuitMacs = 0;
  double circuitLayers = 0;

  static Cost of(const Placement& placement, const Target& target);
  void add(const Placement::Layer& layer, const Target& target);
  /// What --fit minimizes, from the first entry on.
  Rank rank() const {
    return {strayMacs, picoseconds, cpuMacs, roundedSums, bytes, cpuLayers, circuitMacs};
  }
};

/// The rules that would move a layer off the CPU.
struct Hint {
  std::vector<std::string> rules;
  bool approximate = false;
};
/// By the layer's name.
using Hints = std::map<std::string, Hint>;

/// What --fit did, and why.
struct Fitting {
  struct Way {
    std::vector<std::string> rules;
    /// What it changes.
    Cost before;
    Cost after;
  };
  struct Choice {
    std::vector<std::string> layers;
    Way chosen;
    /// The next best ways for those layers.
    std::vector<Way> rejected;
  };

  bool timed = false;
  size_t sequences = 0;
  Cost before;
  Cost after;
  std::vector<Choice> choices;
  /// How often it applied each rule.
  std::map<std::string, size_t> counts;
  /// From its last round.
  Hints hints;
  /// By the key of a Change that adds a unit: the ms that fitting to that circuit would save.
  std::map<std::string, double> savings;
};

}  // namespace ceras::schedule
