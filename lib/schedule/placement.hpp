// Which unit runs each layer, and what that leaves on the CPU.
#pragma once

#include "schedule/advice.hpp"
#include "schedule/timeline.hpp"

namespace ceras::schedule {

inline constexpr std::string_view kCpu = "cpu";
inline constexpr std::string_view kFree = "free";

struct Placement {
  struct Layer {
    std::string name;
    std::string type;
    /// A unit's name, kCpu or kFree.
    std::string unit;
    double macs = 0;
    /// For a layer on the CPU: why, and the library rules that would move it, one after another.
    std::string reason;
    std::vector<std::string> hints;
    bool hintIsApproximate = false;
    /// For an activation that is fused in the model: the layer that holds it.
    std::string host;
    std::set<std::string> origins;
    /// For a layer on a unit: the first of its chain.
    std::string leader;
    /// As in GraphNode.
    bool isRewritten = false;
    RuleId madeBy = nullptr;
    /// The target's `cpu` list names it, or it is a chore.
    bool intended = false;
    /// No unit is expected to run it, but it takes the CPU's time: it converts or rearranges data.
    bool isChore = false;
    /// A unit would take it with more channels.
    bool paddable = false;
    /// It adds numbers that --quantize will have rounded.
    bool sumsRounded = false;
    /// Whether its results are there, which those of a free layer may be too.
    bool onCircuit = false;
    /// An estimate of its own time, and of the part that is the CPU's. A chain's first has all.
    double ms = 0;
    double cpuMs = 0;
    /// What a unit with a buffer loads for its chain besides the data, once: weights, and whatever
    /// tiles repeat.
    double loadedBytes = 0;
    /// Numbers that stand for the tensors that it reads and writes, weights aside.
    std::vector<size_t> tensors;
  };
  /// One call of a unit.
  struct UnitCall {
    /// The first of its chain.
    std::string layer;
    std::string unit;
    double macs = 0;
    /// Of its operands, weights and results; 0 if a size is not known.
    int64_t bytes = 0;
    Tile tile;
    /// Its unit's; 0 for none.
    int64_t bufferBytes = 0;
    /// The part of `bytes` that is weights, and what is left if the unit still has those.
    int64_t weightBytes = 0;
    int64_t busBytes = 0;
    plan::Circuit::Call call;
  };
  /// A tensor that crosses between the CPU and the circuit.
  struct Transfer {
    std::string tensor;
    bool toCircuit = false;
    /// 0 if the size is not known.
    double bytes = 0;
    /// As in Layer::tensors.
    size_t number = 0;
  };

  std::string target;
  std::vector<std::string> units;
  std::vector<Layer> layers;
  /// In the order in which they run.
  std::vector<UnitCall> jobs;
  std::vector<Transfer> transfers;
  double totalMacs = 0;
  double circuitMacs = 0;
  /// False if a dynamic size keeps MACs or bytes from being counted.
  bool complete = true;
  /// The names of all layers, in the order in which they run.
  std::vector<std::string> order;
  Timeline timeline;
  /// Where the target gives the rates. The first three are busy times, which may overlap.
  std::optional<double> circuitMs;
  std::optional<double> transferMs;
  std::optional<double> cpuMs;
  std::optional<double> totalMs;
  /// Of the circuit's clock, if the CPU took no time.
  std::optional<double> cycles;
  /// The name of the CPU's profile, and where that comes from.
  std::string cpuProfile;
  std::string cpuBasis;
  /// The arithmetic that a float model is counted in; empty if it is counted as it is.
  std::string countedIn;
  /// The largest saving first.
  std::vector<Advice> advice;

  double macShare() const { return totalMacs > 0 ? circuitMacs / totalMacs : 0; }
  double transferBytes() const;
  double busBytes() const;
  size_t countOn(std::string_view unit) const;
};

/// A dynamic batch counts as 1.
Placement place(const Model& model, const Target& target, const Outlook& outlook = {});

/// For people: drops the fused activations that run where their layers do.
void hideFusedActivations(Placement& placement);

}  // namespace ceras::schedule
