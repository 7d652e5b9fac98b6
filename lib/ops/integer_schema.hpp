// What the definitions of the integer layers share.
#pragma once

#include "ops/common.hpp"
#include "ops/integer.hpp"

namespace ceras::ops {

enum Part : unsigned { Reads = 1, Gives = 2, Rounds = 4, Lists = 8 };

inline std::vector<AttrSpec> integerAttributes(unsigned parts, std::vector<AttrSpec> specs = {}) {
  const auto add = [&](Part part, const std::vector<AttrSpec>& more) {
    if ((parts & part) != 0) specs.insert(specs.end(), more.begin(), more.end());
  };
  add(Reads, {requiredAttr("input_scales", std::vector<float>()),
              requiredAttr("input_zero_points", Ints()), requiredAttr("input_bits", Ints())});
  add(Gives, {requiredAttr("scale", float{}), requiredAttr("zero_point", int64_t{}),
              requiredAttr("bits", int64_t{}), optionalAttr("function", std::string()),
              optionalAttr("parameters", std::vector<float>())});
  add(Rounds, {requiredAttr("rounding", std::string()), requiredAttr("min", int64_t{}),
               requiredAttr("max", int64_t{})});
  add(Lists, {requiredAttr("multipliers", Ints()), requiredAttr("shifts", Ints())});
  return specs;
}

inline void expectIntegers(const OpCall& call, size_t inputs) {
  for (size_t i = 0; i < inputs; ++i) {
    const DType dtype = Grid::ofInput(call.attrs, i).dtype();
    if (contradicts({dtype}, {call.type(i).dtype}))
      fail("input {} must be {}, but is {}", i + 1, nameOf(dtype), call.type(i).str());
  }
}

inline void addIntegerLayer(OpRegistry& registry, OpDef op) {
  op.domain = kIntegerDomain;
  op.traits = OpDef::Pinned | (op.traits & OpDef::Slides);
  if (!op.routes) op.routes = axesOfEqualSize;
  for (AttrSpec& spec : op.attrs) spec.since = 0;
  registry.add(std::move(op));
}

}  // namespace ceras::ops
