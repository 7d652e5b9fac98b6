// A circuit: its units, and what each can run. docs/targets.md is the file's specification.
#pragma once

#include <map>
#include <optional>

#include "ir/model.hpp"
#include "quant/arithmetic.hpp"

namespace ceras::target {

/// The values that a unit allows for one property of a layer.
struct Limit {
  /// Each is one number for all axes, or one for each. Empty allows any.
  std::vector<Ints> allowed;
  bool depthwise = false;
  int64_t min = 0;
  int64_t max = INT64_MAX;
  int64_t multipleOf = 1;
};

struct Unit {
  std::string name;
  std::vector<std::string> ops;
  std::vector<std::pair<std::string, Limit>> limits;
  /// The chains of layers that it can run after its operator.
  std::vector<std::vector<std::string>> chains{{}};
  double macsPerCycle = 0;
  std::string call;

  /// The name of its function in generated code.
  std::string driver() const;
  /// Why it cannot run a layer of its type; empty if it can.
  std::string objection(const Node& layer) const;
};

struct Target {
  std::string name;
  std::vector<Unit> units;
  /// Types that only relabel data, and so run nowhere.
  std::vector<std::string> free;
  double clockMhz = 0;
  double transferMbPerS = 0;
  quant::Arithmetic arithmetic;
};

Target loadTarget(const std::string& path, const Model& model, std::vector<std::string>& warnings);

/// Whether a target's `type`, which may be Conv2D, Dense or Relu6, names this layer. An integer
/// layer also goes by the type that it has in floats.
bool hasType(const Node& layer, const std::string& type);
/// Whether it names what an integer layer's table or bounds stand for.
bool hasFunction(const Node& layer, const std::string& type);

}  // namespace ceras::target
