#include "schedule/advice.hpp"

#include <algorithm>
#include <cmath>

#include "support/text.hpp"

namespace ceras::schedule {
namespace {

using target::Target;
using target::Unit;
using TypeNames = std::vector<std::string>;

/// Lets the unit end each of its chains with these layers too.
void extend(Unit& unit, const TypeNames& ending) {
  for (TypeNames chain : std::vector(unit.chains)) {
    if (std::ranges::count(chain, ending[0]) > 0) continue;
    chain.insert(chain.end(), ending.begin(), ending.end());
    if (std::ranges::count(unit.chains, chain) == 0) unit.chains.push_back(std::move(chain));
  }
}

class Adviser {
 public:
  explicit Adviser(const Target& target)
      : target_(target),
        main_(std::ranges::max_element(target.units, {}, &Unit::macsPerCycle) -
              target.units.begin()),
        lanes_(std::max(1.0, std::round(std::sqrt(target.units[main_].macsPerCycle)))) {}

  std::vector<Change> run() {
    addUnits();
    Unit* unit = &change("table", "a table for any activation").units[main_];
    if (std::ranges::count(unit->chains, TypeNames{"Table"}) == 0)
      unit->chains.push_back({"Table"});
    if (std::ranges::count(unit->chains, TypeNames{"Add"}) > 0)
      unit->chains.push_back({"Table", "Add"});
    for (Unit& own : change("buffer", "twice the buffer").units) {
      own.bufferBytes = std::min(own.bufferBytes, INT64_MAX / 2) * 2;
      own.weightBufferBytes = std::min(own.weightBufferBytes, INT64_MAX / 2) * 2;
    }
    change("bus", "twice the bus").transferMbPerS *= 2;
    for (Unit& own : change("lanes", "twice the lanes").units) {
      own.macsPerCycle *= 2;
      own.resultCycles /= 2;
    }
    constexpr int64_t kQueue = 16;
    for (Unit& own : change("double_buffer", "double buffers and a queue").units) {
      own.doubleBuffer = true;
      own.queue = own.queue > 1 ? own.queue : kQueue;
    }
    Target& strided = change("strided", "strided transfers");
    for (Unit& own : strided.units) own.strided = true;
    const int64_t grain = strided.units[main_].limit("out_channels").multipleOf;
    if (const int64_t bytes = grain & -grain; bytes > 1 && bytes < strided.alignment) {
      strided.alignment = bytes;
      changes_.back().text += fmt::format(", aligned to {} bytes", bytes);
    }
    return std::move(changes_);
  }

 private:
  Target& change(std::string key, std::string text, bool addsUnit = false) {
    return changes_.emplace_back(Change{std::move(key), std::move(text), target_, addsUnit}).target;
  }

  /// It has the buffers and the driver of the fastest unit, and as many lanes as a side of that.
  Unit& addUnit(Target& target, TypeNames ops) const {
    Unit unit = target.units[main_];
    unit.name += " and more";
    unit.ops = std::move(ops);
    unit.limits.clear();
    unit.chains = {{}, {"Relu"}};
    unit.macsPerCycle = lanes_;
    unit.resultCycles = 1 / lanes_;
    return target.units.emplace_back(std::move(unit));
  }

  void addUnits() {
    Target& adding = change("add", "an Add unit, which can also end a chain");
    extend(adding.units[main_], {"Add"});
    extend(adding.units[main_], {"Add", "Relu"});
    addUnit(adding, {"Add"});

    constexpr double kTaps = 9;
    Unit& depthwise =
        addUnit(change("depthwise",
                       fmt::format("a depthwise unit of {} MACs a cycle", kTaps * lanes_), true),
                {"Conv"});
    depthwise.limits = {{"group", {.depthwise = true}}};
    depthwise.chains = target_.units[main_].chains;
    depthwise.macsPerCycle *= kTaps;
    depthwise.resultCycles = target_.units[main_].resultCycles;

    addUnit(change("pool", "a pool unit", true), {"MaxPool", "AveragePool", "GlobalAveragePool"});
  }

  const Target& target_;
  /// The index of the fastest unit.
  ptrdiff_t main_;
  double lanes_;
  std::vector<Change> changes_;
};

}  // namespace

std::vector<Change> changesTo(const Target& target) {
  return target.isTimed() ? Adviser(target).run() : std::vector<Change>();
}

}  // namespace ceras::schedule
