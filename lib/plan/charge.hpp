// What a step asks of the CPU. A CPU profile says how long each kind of work takes.
#pragma once

#include "plan/plan.hpp"

namespace ceras::plan {

struct Charge {
  // clang-format off
  enum Kind {
    Conv, Depthwise, WideConv, Add, Multiply, Table, Pool, Mean, Rescale, Quantize, Dequantize,
    FloatConv, FloatWindow, FloatElements, FloatFunction,
    Copy, Transpose, Frame, Boxes, Job, kKinds,
  };
  // clang-format on

  Kind kind;
  /// docs/time.md has the unit of each kind.
  double work = 0;
  /// Its MACs, or else the elements of its result.
  double operations = 0;
};

/// As a profile spells them.
const std::vector<std::string>& chargeNames();

/// For a Circuit, it is that of starting the job.
Charge chargeOf(const Step& step);

}  // namespace ceras::plan
