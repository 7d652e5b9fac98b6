// How long the CPU takes for each kind of work. docs/time.md is the file's specification.
#pragma once

#include "plan/charge.hpp"

namespace ceras::target {

struct CpuProfile {
  /// That of a Zynq UltraScale+, which a target has unless it says otherwise.
  static constexpr const char* kAssumed = "cortex-a53";

  /// The name of one that comes with the program, or a path.
  static CpuProfile load(const std::string& nameOrPath);
  static bool isShipped(const std::string& name);
  /// Every MAC takes the same time, and so does each element of a layer that has none.
  static CpuProfile atRate(double macsPerS);

  double nsOf(const plan::Charge& charge) const;

  std::string name;
  /// Where its figures come from, as the end of a sentence.
  std::string basis;
  std::array<double, plan::Charge::kKinds> nsForWork{};
  double nsForOperation = 0;
};

}  // namespace ceras::target
