// Which unit runs each layer, and what that leaves on the CPU.
#pragma once

#include "target/target.hpp"

namespace ceras::target {

inline constexpr std::string_view kCpu = "cpu";
inline constexpr std::string_view kFree = "free";

struct Placement {
  struct Layer {
    std::string name;
    std::string type;
    /// A unit's name, kCpu or kFree.
    std::string unit;
    double macs = 0;
    /// For a layer on the CPU: why, and the library rule that would move it.
    std::string reason;
    std::string hint;
    bool hintIsApproximate = false;
    /// For an activation that is fused in the model: the layer that holds it.
    std::string host;
    std::set<std::string> origins;
    /// For a layer on a unit: the first of its chain.
    std::string leader;
  };
  /// A tensor that crosses between the CPU and the circuit.
  struct Transfer {
    std::string tensor;
    bool toCircuit = false;
    /// 0 if the size is not known.
    double bytes = 0;
  };

  std::string target;
  std::vector<std::string> units;
  std::vector<Layer> layers;
  std::vector<Transfer> transfers;
  double totalMacs = 0;
  double circuitMacs = 0;
  /// False if a dynamic size keeps MACs or bytes from being counted.
  bool complete = true;
  /// Where the target gives the rates.
  std::optional<double> circuitMs;
  std::optional<double> transferMs;

  double macShare() const { return totalMacs > 0 ? circuitMacs / totalMacs : 0; }
  double transferBytes() const;
  size_t countOn(std::string_view unit) const;
};

/// A dynamic batch counts as 1.
Placement place(const Model& model, const Target& target);

/// For people: drops the fused activations that run where their layers do.
void hideFusedActivations(Placement& placement);

}  // namespace ceras::target
