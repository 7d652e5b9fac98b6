// CumSum.
#include "ops/common.hpp"

namespace ceras::ops {
namespace {

std::optional<int64_t> summedAxis(const OpCall& call) {
  if (call.type(1).isStatic() && product(call.type(1).dims()) != 1)
    fail("'axis' must be one number, but is {}", call.type(1).str());
  const auto axis = constantInts(call, 1);
  if (!axis || !call.type(0).shape) return std::nullopt;
  return normalizeAxis(axis->front(), call.type(0).rank());
}

Arrays lowerCumSum(const CallSite& site) {
  const auto axis = summedAxis(site.call);
  if (!axis) fail<plan::NeedsValues>("its axis depends on the values of an input");
  const DType dtype = site.operands[0].dtype();
  // Some round each partial sum, so that a sum of ones ends at 2048 or 256.
  refuseToFoldIf(isFloat(dtype) && bitsOf(dtype) == 16, site.call, "running sums of 16-bit floats");
  const Array x = site.operand(0, isInteger(dtype) ? DType::Int64 : site.build.exactType(dtype));
  const Attrs& attrs = site.call.attrs;
  return site.finish(
      site.build.scan(x, *axis, attrs.integer("exclusive") != 0, attrs.integer("reverse") != 0));
}

}  // namespace

void addCumulative(OpRegistry& registry) {
  registry.add({.name = "CumSum",
                .since = 11,
                .operands = {operand("x"), operand("axis", OperandSpec::Index)},
                .attrs = {intAttr("exclusive", 0), intAttr("reverse", 0)},
                .infer =
                    [](const OpCall& call) {
                      summedAxis(call);
                      return likeFirstOperand(call);
                    },
                .run = Lowered{lowerCumSum}});
}

}  // namespace ceras::ops
