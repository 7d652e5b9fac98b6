// Describes the layers of one chain to the driver of the unit that runs them.
#pragma once

#include "plan/builder.hpp"

namespace ceras {

/// Made before the chain's own steps are built.
class CircuitRecorder {
 public:
  CircuitRecorder(plan::Builder& build, plan::Circuit::Call call)
      : build_(build), circuit_{std::move(call)}, firstStep_(build.steps().size()) {}

  /// Operands that are not constant are in the unit's layout, or results of an earlier operation.
  void record(const std::string& layer, const Node& node, const plan::Arrays& operands,
              const plan::Arrays& results);
  /// The kernels get copies of what may yet come to have gaps.
  plan::Arrays forStandIn(plan::Arrays operands);
  /// Adds the plan::Circuit step, and returns the results as the driver writes them. Without
  /// `standIn`, the chain's own steps are dropped.
  plan::Arrays finish(const plan::Arrays& results, bool standIn);

 private:
  plan::Builder& build_;
  plan::Circuit circuit_;
  size_t firstStep_;
  plan::Arrays inputs_;
  /// The first result of each operation.
  plan::Arrays results_;
};

}  // namespace ceras
