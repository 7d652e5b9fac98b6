// One trial of an operator: its shader against its reference on the CPU.
#pragma once

#include "webgpu/webgpu.hpp"

namespace ceras {

struct OpCase {
  std::vector<Ints> shapes;
  /// The spread of the values.
  double scale = 1;
  /// For the values. With an odd one, the params are moved off their defaults.
  uint64_t seed = 0;
};

struct OpVerdict {
  /// Why the operator does not take such inputs; empty if it does.
  std::string refusal;
  /// For people, with the inputs; empty if the two agree.
  std::string difference;
  size_t dispatches = 0;
};

/// `host` has the registry and the custom operators. Throws Error for a shader that cannot run.
OpVerdict tryCase(webgpu::Gpu& gpu, const Model& host, const OpDef& op, const OpCase& trial);

}  // namespace ceras
