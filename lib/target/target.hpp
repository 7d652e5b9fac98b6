// A circuit: its units, and what each can run. docs/targets.md is the file's specification.
#pragma once

#include <map>
#include <optional>

#include "ir/model.hpp"
#include "quant/arithmetic.hpp"
#include "target/cpu_profile.hpp"

namespace ceras::target {

/// The values that a unit allows for one property of a layer.
struct Limit {
  /// Each is one number for all axes, or one for each. Empty allows any.
  std::vector<Ints> allowed;
  bool depthwise = false;
  int64_t min = 0;
  int64_t max = INT64_MAX;
  int64_t multipleOf = 1;

  bool allows(std::span<const int64_t> values) const;
  bool allows(int64_t value) const { return allows({&value, 1}); }
  /// The least allowed size from `size` on.
  std::optional<int64_t> from(int64_t size) const;
  int64_t largest() const;
};

const std::vector<std::string>& limitKeys();

struct Channels {
  int64_t in;
  int64_t out;
};
/// Those of a Conv or Gemm whose constant weights can take more.
std::optional<Channels> paddableChannels(const Node& layer);

struct Unit {
  std::string name;
  std::vector<std::string> ops;
  std::vector<std::pair<std::string, Limit>> limits;
  /// The chains of layers that it can run after its operator.
  std::vector<std::vector<std::string>> chains{{}};
  double macsPerCycle = 0;
  std::string call;
  /// 0 for no limit.
  int64_t bufferBytes = 0;
  bool channelsLast = false;
  /// 0 if the weights share the buffer.
  int64_t weightBufferBytes = 0;
  double jobCycles = 0;
  double resultCycles = 0;
  bool doubleBuffer = false;
  /// 0 if the CPU waits for its jobs.
  int64_t queue = 0;
  bool strided = false;

  /// How many jobs it has at once.
  int64_t depth() const { return queue > 0 ? queue : doubleBuffer ? 2 : 1; }
  /// What one job takes, apart from its transfers.
  double cyclesFor(double macs, double results) const {
    return jobCycles + (macsPerCycle > 0 ? macs / macsPerCycle : 0) + results * resultCycles;
  }
  /// The name of its function in generated code.
  std::string driver() const;
  /// One that it does not state allows anything.
  const Limit& limit(std::string_view key) const;
  /// The least channels that it allows for a layer with these.
  std::optional<Channels> padded(Channels channels, bool depthwise) const;
  /// Why it cannot run a layer of its type, with these channels or its own; empty if it can.
  std::string objection(const Node& layer, const std::optional<Channels>& channels = {}) const;
};

struct Target {
  std::string name;
  std::vector<Unit> units;
  /// Types that only relabel data, and so run nowhere.
  std::vector<std::string> free;
  double clockMhz = 0;
  double transferMbPerS = 0;
  quant::Arithmetic arithmetic;
  /// Patterns of the names of layers that are meant to stay on the CPU.
  std::vector<std::string> cpu;
  /// Absent only if it has no clock, and says nothing of its CPU.
  std::optional<CpuProfile> cpuProfile;
  double latencyCycles = 0;
  int64_t alignment = 64;
  /// The run fails if a layer is left on the CPU, so --fit moves even what is faster there.
  bool isRequired = false;
  /// Those that it was read from.
  std::vector<std::string> files;

  /// These two give 0 without the rates.
  double nsOf(double cycles) const { return clockMhz > 0 ? 1e3 * cycles / clockMhz : 0; }
  double transferNs(int64_t bytes) const;
  /// Whether it has the rates for the time of a whole model.
  bool isTimed() const;
};

/// `path` may also be the name of one in examples/targets. Each of the `changes` is KEY=VALUE,
/// where the key has dots between the levels of the file.
Target loadTarget(const std::string& path, const Model& model, std::vector<std::string>& warnings,
                  const std::vector<std::string>& changes = {});
/// The file's text.
std::string targetText(const std::string& path);
std::vector<std::string> targetNames();

/// Whether a target's `type`, which may be Conv2D, Dense or Relu6, names this layer. An integer
/// layer also goes by the type that it has in floats.
bool hasType(const Node& layer, const std::string& type);
bool isAnyOf(const Node& layer, const std::vector<std::string>& types);
/// Whether it names what an integer layer's table or bounds stand for.
bool hasFunction(const Node& layer, const std::string& type);

}  // namespace ceras::target
