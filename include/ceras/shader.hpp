// An operator that runs on WebGPU, as a class. docs/webgpu.md describes its shader's bindings.
#pragma once

#include <memory>

#include "ceras/error.hpp"
#include "ceras/op.hpp"

namespace ceras {

class ShaderOperator {
 public:
  virtual ~ShaderOperator() = default;

  /// Its name, domain, operands and attributes; and `run`, if the CPU can compute it too.
  virtual OpDef schema() const = 0;
  /// The types of the results. Throws Error for operands or parameters that it cannot take.
  virtual Types shapes(const OpCall& call) const = 0;
  /// WGSL, with an entry point `main`.
  virtual std::string source() const = 0;
  /// Adjusts the dispatch for one layer, whose types are static. It comes with one invocation for
  /// each element of the first result, and with the numeric attributes as parameters.
  virtual void forward(const OpCall& /*call*/, ShaderCall& /*dispatch*/) const {}
};

/// What OpRegistry::add takes.
OpDef definitionOf(std::shared_ptr<const ShaderOperator> op);

}  // namespace ceras
