// A built-in operator says once how it is computed, in terms of plan::Builder. On tensors that
// evaluates it; on the arrays of a plan it adds the operator's steps.
#pragma once

#include "ceras/op.hpp"
#include "plan/builder.hpp"

namespace ceras::ops {

using plan::Array;
using plan::Arrays;

/// One application of an operator. All types are static, and some result is not empty.
struct CallSite {
  plan::Builder& build;
  /// Holds the values of the operands that are constant.
  const OpCall& call;
  const Arrays& operands;
  const Types& results;

  /// Null if it is omitted.
  Array operand(size_t index) const { return index < operands.size() ? operands[index] : Array(); }
  Array operand(size_t index, DType dtype) const { return build.cast(operand(index), dtype); }
  /// The operand in the floating-point type to compute the first operand in.
  Array floats(size_t index) const { return operand(index, build.floatType(operands[0].dtype())); }
  /// Of the first result.
  Ints shape() const { return results[0].dims(); }
  /// `y` as the only result.
  Arrays finish(const Array& y) const {
    return {build.reshape(build.cast(y, results[0].dtype), shape())};
  }
};

/// An OpDef::run, in which the planner finds `lower` again.
struct Lowered {
  std::function<Arrays(const CallSite&)> lower;

  Tensors operator()(const OpCall& call, const Types& results) const;
};

}  // namespace ceras::ops
