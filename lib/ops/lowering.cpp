#include "ops/lowering.hpp"

namespace ceras::ops {

Tensors Lowered::operator()(const OpCall& call, const Types& results) const {
  plan::Builder build({.portable = call.portable});
  Arrays operands;
  for (const Operand& operand : call.operands) operands.push_back(Array::of(operand.value));
  Tensors tensors;
  for (const Array& y : lower({build, call, operands, results})) tensors.push_back(build.tensor(y));
  return tensors;
}

}  // namespace ceras::ops
