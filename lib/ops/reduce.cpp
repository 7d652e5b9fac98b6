// Reductions: the Reduce family, ArgMax, ArgMin and the global pools.
#include "ops/reduce.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

using kernels::Binary;
using kernels::Reduce;
using kernels::Unary;
using Reducer = std::function<Array(plan::Builder&, const Array&, const Ints&)>;

Reducer plain(Reduce::Operation operation) {
  return [=](plan::Builder& build, const Array& x, const Ints& axes) {
    return build.reduce(operation, x, axes);
  };
}

Array squareSum(plan::Builder& build, const Array& x, const Ints& axes) {
  return build.reduce(Reduce::Sum, build.binary(Binary::Mul, x, x), axes);
}

Array absoluteSum(plan::Builder& build, const Array& x, const Ints& axes) {
  return build.reduce(Reduce::Sum, build.unary(Unary::Abs, x), axes);
}

Reducer followedBy(Unary::Function function, const Reducer& reducer) {
  return [=](plan::Builder& build, const Array& x, const Ints& axes) {
    return build.unary(function, reducer(build, x, axes));
  };
}

Array logSumExp(plan::Builder& build, const Array& x, const Ints& axes) {
  // An infinite shift would turn an infinite result into NaN.
  const double bound = x.dtype() == DType::Float32 ? std::numeric_limits<float>::max()
                                                   : std::numeric_limits<double>::max();
  Array shift = build.reduce(Reduce::Max, x, axes);
  shift = build.binary(Binary::Min, shift, Array::scalar(x.dtype(), bound));
  shift = build.binary(Binary::Max, shift, Array::scalar(x.dtype(), -bound));
  const Array powers =
      build.activate(build.binary(Binary::Sub, x, shift), {kernels::Activation::Exp});
  return build.binary(Binary::Add, shift,
                      build.unary(Unary::Log, build.reduce(Reduce::Sum, powers, axes)));
}

/// Runtimes disagree on integers that overflow, so constants that do are not folded.
void expectNoOverflow(plan::Builder& build, const Array& wide, DType dtype) {
  const double limit =
      bitsOf(dtype) == 64 ? 0x1p40 : std::ldexp(1.0, bitsOf(dtype) - (isSigned(dtype) ? 1 : 0));
  for (const double v : build.tensor(wide).values<double>()) {
    if (!(std::abs(v) < limit)) fail<Unsupported>("there is no kernel for integers this large");
  }
}

/// Integers wrap, unless the reduction `needsReals`.
Arrays lowerReduction(const CallSite& site, const std::optional<Ints>& axes, const Reducer& reducer,
                      bool needsReals = false) {
  if (!axes) fail<Unsupported>("its axes are not constant");
  const DType dtype = site.operands[0].dtype();
  if (isFloat(dtype)) return site.finish(reducer(site.build, site.floats(0), *axes));
  if (site.call.portable) {
    const Array wide = site.operand(0, DType::Float64);
    expectNoOverflow(site.build, wide, dtype);
    expectNoOverflow(site.build, reducer(site.build, wide, *axes), site.results[0].dtype);
  }
  const DType exact = needsReals ? DType::Float64 : site.build.exactType(dtype);
  Array y = reducer(site.build, site.operand(0, exact), *axes);
  // The extremes of nothing are the bounds of int64, and stand for those of the narrower type.
  if (site.operands[0].size() == 0 && y.dtype() == DType::Int64 && bitsOf(dtype) < 64) {
    const auto [lowest, highest] = rangeOf(dtype);
    y = site.build.binary(Binary::Max, y, Array::scalar(DType::Int64, lowest));
    y = site.build.binary(Binary::Min, y, Array::scalar(DType::Int64, highest));
  }
  return site.finish(y);
}

TensorType reducedType(const TensorType& x, const std::optional<Ints>& axes, bool keep) {
  if (!x.shape || (!axes && !keep)) return {x.dtype};
  if (!axes) return {x.dtype, Shape(x.rank())};
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!contains(*axes, axis)) {
      shape.push_back(x.dim(axis));
    } else if (keep) {
      shape.emplace_back(1);
    }
  }
  return {x.dtype, shape};
}

OpDef defineReduce(const std::string& name, const Reducer& reducer, unsigned traits = 0) {
  const int axesSince = name == "ReduceSum" ? 13 : 18;
  const bool needsReals = name == "ReduceL2" || name.starts_with("ReduceLog");
  return {
      .name = name,
      .operands = {operand("x"),
                   onceAttribute(axesSince, optionalOperand("axes", OperandSpec::Index))},
      .attrs = {intAttr("keepdims", 1), intAttr("noop_with_empty_axes", 0, axesSince)},
      .traits = traits,
      .infer = [](const OpCall& call) -> Types {
        return {reducedType(call.type(0), reducedAxes(call), call.attrs.integer("keepdims") != 0)};
      },
      .run = Lowered{[reducer, needsReals](const CallSite& site) {
        return lowerReduction(site, reducedAxes(site.call), reducer, needsReals);
      }},
      .routes =
          [](const OpCall& call, const Types& results) {
            const auto axes = reducedAxes(call);
            return axes ? allAxesBut(*axes, call, results) : AxisRoutes();
          }};
}

std::optional<Ints> spatialAxes(const TensorType& x) {
  if (!x.shape) return std::nullopt;
  if (x.rank() < 2) fail("the input must have batch and channel axes, but is {}", x.str());
  return offsets(x.rank() - 2, 1, 2);
}

OpDef defineGlobalPool(std::string name, const Reducer& reducer, unsigned traits) {
  return {.name = std::move(name),
          .operands = {operand("x")},
          .traits = traits,
          .infer = [](const OpCall& call) -> Types {
            return {reducedType(call.type(0), spatialAxes(call.type(0)), true)};
          },
          .run = Lowered{[reducer](const CallSite& site) {
            return lowerReduction(site, spatialAxes(site.call.type(0)), reducer);
          }},
          .routes = batchAndChannels};
}

std::optional<Ints> searchedAxis(const OpCall& call) {
  if (!call.type(0).shape) return std::nullopt;
  return Ints{normalizeAxis(call.attrs.integer("axis"), call.type(0).rank())};
}

OpDef defineArgExtreme(std::string name, Reduce::Operation first, Reduce::Operation last) {
  return {
      .name = std::move(name),
      .operands = {operand("x")},
      .attrs = {intAttr("axis", 0), intAttr("keepdims", 1), intAttr("select_last_index", 0, 12)},
      .infer = [](const OpCall& call) -> Types {
        return {reducedType({DType::Int64, call.type(0).shape}, searchedAxis(call),
                            call.attrs.integer("keepdims") != 0)};
      },
      .run = Lowered{[=](const CallSite& site) {
        const bool takesLast = site.call.attrs.integer("select_last_index") != 0;
        return lowerReduction(site, searchedAxis(site.call), plain(takesLast ? last : first));
      }},
      .routes = allAxesButOne};
}

}  // namespace

std::optional<Ints> reducedAxes(const OpCall& call) {
  const int64_t rank = call.type(0).rank();
  const auto axes = call.has(1) ? constantInts(call, 1) : Ints();
  if (rank < 0 || !axes) return std::nullopt;
  if (axes->empty() && call.attrs.integer("noop_with_empty_axes") == 0) return indexRange(rank);
  Ints unique;
  for (const int64_t axis : *axes) {
    if (!contains(unique, normalizeAxis(axis, rank))) unique.push_back(normalizeAxis(axis, rank));
  }
  return unique;
}

void addReductions(OpRegistry& registry) {
  constexpr unsigned kLibm = OpDef::Transcendental;
  constexpr unsigned kMaximum = OpDef::Homogeneous | OpDef::Picks;
  registry.add(defineReduce("ReduceSum", plain(Reduce::Sum), OpDef::Homogeneous));
  registry.add(defineReduce("ReduceMean", plain(Reduce::Mean), OpDef::Homogeneous));
  registry.add(defineReduce("ReduceMax", plain(Reduce::Max), kMaximum));
  registry.add(defineReduce("ReduceMin", plain(Reduce::Min), OpDef::Homogeneous));
  registry.add(defineReduce("ReduceProd", plain(Reduce::Product)));
  registry.add(defineReduce("ReduceSumSquare", squareSum));
  registry.add(defineReduce("ReduceL1", absoluteSum));
  registry.add(defineReduce("ReduceL2", followedBy(Unary::Sqrt, squareSum)));
  registry.add(defineReduce("ReduceLogSum", followedBy(Unary::Log, plain(Reduce::Sum)), kLibm));
  registry.add(defineReduce("ReduceLogSumExp", logSumExp, kLibm));
  registry.add(defineGlobalPool("GlobalAveragePool", plain(Reduce::Mean), OpDef::Homogeneous));
  registry.add(defineGlobalPool("GlobalMaxPool", plain(Reduce::Max), kMaximum));
  registry.add(defineArgExtreme("ArgMax", Reduce::FirstMax, Reduce::LastMax));
  registry.add(defineArgExtreme("ArgMin", Reduce::FirstMin, Reduce::LastMin));
}

}  // namespace ceras::ops
