// Normalizations, Softmax among them.
#include <algorithm>

#include "ops/common.hpp"
#include "ops/magnitudes.hpp"

namespace ceras::ops {
namespace {

using kernels::Binary;
using kernels::Reduce;
using kernels::Unary;

/// For operators whose other operands hold one number for each channel.
Types inferPerChannel(const OpCall& call) {
  TensorType y = likeFirstOperand(call)[0];
  if (y.rank() == 0) fail("the input must have a batch axis, but is {}", y.str());
  Dim channels = y.rank() == 1 ? Dim(1) : y.dim(1);
  for (size_t i = 1; i < call.operands.size(); ++i) {
    expectRank(call, i, 1, "each parameter");
    channels = unify(channels, call.type(i).dim(0), "the channels of the input and of a parameter");
  }
  if (y.rank() >= 2) (*y.shape)[1] = channels;
  return {y};
}

Ints axesFrom(const Array& x, int64_t first) {
  return offsets(std::max<int64_t>(x.rank() - first, 0), 1, first);
}

/// sqrt(variance + epsilon)
Array deviationOf(const CallSite& site, const Array& variance) {
  const Array epsilon = Array::scalar(variance.dtype(), site.call.attrs.real("epsilon"));
  return site.build.unary(Unary::Sqrt, site.build.binary(Binary::Add, variance, epsilon));
}

Array standardize(const CallSite& site, int64_t firstAxis) {
  plan::Builder& build = site.build;
  const Array x = site.floats(0);
  const Ints axes = axesFrom(x, firstAxis);
  const Array centred = build.binary(Binary::Sub, x, build.reduce(Reduce::Mean, x, axes));
  const Array squares = build.binary(Binary::Mul, centred, centred);
  return build.binary(Binary::Div, centred,
                      deviationOf(site, build.reduce(Reduce::Mean, squares, axes)));
}

/// x * scale[channel] + shift[channel]
Array scaleChannels(plan::Builder& build, const Array& x, const Array& scale, const Array& shift) {
  const int64_t channels = scale.size();
  if (x.rank() > 2 && x.isDense(plan::channelsLast(x.rank()))) {  // One sweep and not two.
    const int64_t positions = productOf(x.shape, 2, x.rank());
    return build.conv(build.reshape(x, {x.shape[0], channels, positions}),
                      {build.reshape(scale, {channels, 1, 1}),
                       shift,
                       channels,
                       {{{}, {}, {positions, positions}}}});
  }
  Ints shape(std::max<int64_t>(x.rank() - 1, 1), 1);
  shape[0] = channels;
  return build.binary(Binary::Add, build.binary(Binary::Mul, x, build.reshape(scale, shape)),
                      build.reshape(shift, shape));
}

Arrays lowerBatchNorm(const CallSite& site) {
  plan::Builder& build = site.build;
  const Array x = site.floats(0);
  const Array scale = build.binary(Binary::Div, site.floats(1), deviationOf(site, site.floats(4)));
  const Array shift =
      build.binary(Binary::Sub, site.floats(2), build.binary(Binary::Mul, site.floats(3), scale));
  return site.finish(scaleChannels(build, x, scale, shift));
}

Arrays lowerInstanceNorm(const CallSite& site) {
  return site.finish(
      scaleChannels(site.build, standardize(site, 2), site.floats(1), site.floats(2)));
}

Types inferLayerNorm(const OpCall& call) {
  const TensorType& x = call.type(0);
  if (x.shape) normalizeAxis(call.attrs.integer("axis"), x.rank());
  for (size_t i = 1; i < call.operands.size(); ++i) {
    if (x.shape && call.type(i).shape &&
        contradicts(x, {x.dtype, broadcast(*x.shape, *call.type(i).shape)}))
      fail("the parameter {} does not broadcast to the input {}", call.type(i).str(), x.str());
  }
  return likeFirstOperand(call);
}

Arrays lowerLayerNorm(const CallSite& site) {
  const int64_t axis = normalizeAxis(site.call.attrs.integer("axis"), site.results[0].rank());
  const Array y = site.build.binary(Binary::Mul, standardize(site, axis), site.floats(1));
  return site.finish(site.operand(2) ? site.build.binary(Binary::Add, y, site.floats(2)) : y);
}

void expectChannelAxis(const TensorType& x) {
  if (x.shape && x.rank() < 2)
    fail("the input must have batch and channel axes, but is {}", x.str());
}

/// A parameter has a number for each channel, or one for all. If `perGroup`, it may instead have
/// one for each group.
Types inferGroupNorm(const OpCall& call, bool perGroup) {
  expectChannelAxis(call.type(0));
  const int64_t groups = call.attrs.integer("num_groups");
  const Dim channels = call.type(0).dim(1);
  if (groups < 1 || (channels.known() && channels.value() % groups != 0))
    fail("num_groups is {}, but must divide the channels of {}", groups, call.type(0).str());
  for (const size_t i : {1, 2}) {
    expectRank(call, i, 1, "each parameter");
    const Dim size = call.type(i).dim(0);
    if (size.known() && channels.known() && !size.is(1) && !size.sameAs(channels) &&
        !(perGroup && size.is(groups))) {
      fail("the parameter {} must have {} elements, one for each {}", call.type(i).str(),
           perGroup ? groups : channels.value(), perGroup ? "group" : "channel");
    }
  }
  return likeFirstOperand(call);
}

Arrays lowerGroupNorm(const CallSite& site) {
  plan::Builder& build = site.build;
  const Attrs& attrs = site.call.attrs;
  const Array x = site.floats(0);
  if (site.call.portable) {
    refuseToFoldIf(leavesRange(site.call.value(0), 0, kMostSquarable), site.call, "huge values");
    // The statistics have the precision of stash_type, or else that of the input.
    const DType dtype = site.results[0].dtype;
    const auto stash =
        attrs.has("stash_type") ? static_cast<DType>(attrs.integer("stash_type")) : dtype;
    refuseToFoldIf(stash != DType::Float64 && (stash != DType::Float32 || dtype == DType::Float64),
                   site.call, "statistics of low precision");
  }
  const int64_t channels = x.shape[1];
  // From [batch, parts], where a part is several channels, to what broadcasts with x.
  const auto byChannel = [&](const Array& values, int64_t batch) {
    const int64_t parts = values.size() / batch;
    Ints shape(x.rank(), 1);
    shape[0] = batch;
    shape[1] = channels;
    return build.reshape(
        build.reshape(values, {batch, parts, 1}).expanded({batch, parts, channels / parts}), shape);
  };
  // Positions come first, since in no usual layout do they lie apart.
  const auto groupMean = [&](const Array& values) {
    const int64_t groups = attrs.integer("num_groups");
    const Array means = build.reshape(build.reduce(Reduce::Mean, values, axesFrom(x, 2)),
                                      {x.shape[0], groups, channels / groups});
    return byChannel(build.reduce(Reduce::Mean, means, {2}), x.shape[0]);
  };
  const Array centred = build.binary(Binary::Sub, x, groupMean(x));
  const Array deviation = deviationOf(site, groupMean(build.binary(Binary::Mul, centred, centred)));
  const Array scale = build.binary(Binary::Div, byChannel(site.floats(1), 1), deviation);
  return site.finish(build.binary(Binary::Add, build.binary(Binary::Mul, centred, scale),
                                  byChannel(site.floats(2), 1)));
}

/// Before opset 21, the parameters are those of the groups.
OpDef defineGroupNorm(bool perGroup) {
  OpDef op{.name = "GroupNormalization",
           .since = perGroup ? 18 : 21,
           .until = perGroup ? 20 : kLastOpset,
           .operands = {operand("x"), operand("scale", OperandSpec::Same),
                        operand("bias", OperandSpec::Same)},
           .attrs = {requiredAttr("num_groups", int64_t{}), floatAttr("epsilon", 1e-5F)},
           .infer = [=](const OpCall& call) { return inferGroupNorm(call, perGroup); },
           .run = Lowered{lowerGroupNorm},
           .routes = batchAxis};
  if (!perGroup) op.attrs.push_back(intAttr("stash_type", 1));
  return op;
}

Types inferLrn(const OpCall& call) {
  expectChannelAxis(call.type(0));
  const int64_t size = call.attrs.integer("size");
  if (size < 1) fail("size is {}, but must be positive", size);
  return likeFirstOperand(call);
}

/// Nearly every LRN has the exponent 3/4, and two roots are much faster than a power.
Array powerOf(plan::Builder& build, const Array& base, double exponent) {
  if (exponent != 0.75)
    return build.binary(Binary::Pow, base, Array::scalar(base.dtype(), exponent));
  const Array root = build.unary(Unary::Sqrt, base);
  return build.binary(Binary::Mul, root, build.unary(Unary::Sqrt, root));
}

/// x / (bias + alpha * mean(x^2))^beta. The mean is a pool that slides along the channels.
Arrays lowerLrn(const CallSite& site) {
  plan::Builder& build = site.build;
  const Attrs& attrs = site.call.attrs;
  const int64_t size = attrs.integer("size");
  const Ints shape = site.shape();
  const int64_t channels = shape[1];
  const Array x =
      build.reshape(site.floats(0), {shape[0], channels, productOf(shape, 2, std::ssize(shape))})
          .transposed({0, 2, 1});
  if (site.call.portable) {
    refuseToFoldIf(size % 2 == 0, site.call, "an even size");
    refuseToFoldIf(leavesRange(site.call.value(0), 0, kMostSquarable), site.call, "huge values");
  }
  const int64_t before = std::min((size - 1) / 2, channels - 1);
  const int64_t after = std::min(size / 2, channels - 1);
  const int64_t taps = before + 1 + after;
  const Array mean = build.pool(kernels::Slide::AverageWithPadding, build.binary(Binary::Mul, x, x),
                                {{{}, {}, {channels, channels, taps, 1, 1, before, after}}});
  const auto number = [&](double value) { return Array::scalar(x.dtype(), value); };
  const double alpha =
      attrs.real("alpha") * (static_cast<double>(taps) / static_cast<double>(size));
  const Array base = build.binary(Binary::Add, build.binary(Binary::Mul, mean, number(alpha)),
                                  number(attrs.real("bias")));
  const Array divisor = powerOf(build, base, attrs.real("beta"));
  return site.finish(build.binary(Binary::Div, x, divisor).transposed({0, 2, 1}));
}

Types inferAlongAxis(const OpCall& call) {
  if (call.type(0).shape) normalizeAxis(call.attrs.integer("axis"), call.type(0).rank());
  return likeFirstOperand(call);
}

Arrays lowerLpNorm(const CallSite& site) {
  plan::Builder& build = site.build;
  const Array x = site.floats(0);
  const Ints axes{normalizeAxis(site.call.attrs.integer("axis"), x.rank())};
  const Array norm =
      site.call.attrs.integer("p") == 1
          ? build.reduce(Reduce::Sum, build.unary(Unary::Abs, x), axes)
          : build.unary(Unary::Sqrt,
                        build.reduce(Reduce::Sum, build.binary(Binary::Mul, x, x), axes));
  if (site.call.portable)
    refuseToFoldIf(leavesRange(build.tensor(norm), kLeastSquarable, kMostSquarable), site.call,
                   "a norm that is zero, tiny or huge");
  // Zeros stay zeros, since their norm counts as 1.
  const Array isZero = build.binary(Binary::Equal, norm, Array::scalar(x.dtype(), 0));
  return site.finish(build.binary(Binary::Div, x, build.binary(Binary::Add, norm, isZero)));
}

Arrays lowerSoftmax(const CallSite& site, bool logarithm, bool flattens) {
  plan::Builder& build = site.build;
  const Array x = site.floats(0);
  const int64_t axis = normalizeAxis(site.call.attrs.integer("axis"), x.rank());
  const Ints axes = flattens ? axesFrom(x, axis) : Ints{axis};
  if (const Array y = logarithm ? Array() : build.softmax(x, axes)) return site.finish(y);
  const Array shifted = build.binary(Binary::Sub, x, build.reduce(Reduce::Max, x, axes));
  const Array powers = build.activate(shifted, {kernels::Activation::Exp});
  const Array sum = build.reduce(Reduce::Sum, powers, axes);
  return site.finish(logarithm ? build.binary(Binary::Sub, shifted, build.unary(Unary::Log, sum))
                               : build.binary(Binary::Div, powers, sum));
}

/// Before opset 13, Softmax spans all axes from `axis` on.
OpDef defineSoftmax(bool logarithm, bool flattens) {
  return {
      .name = logarithm ? "LogSoftmax" : "Softmax",
      .since = flattens ? kFirstOpset : 13,
      .until = flattens ? 12 : kLastOpset,
      .operands = {operand("x")},
      .attrs = {intAttr("axis", flattens ? 1 : -1)},
      .traits = OpDef::Transcendental,
      .infer = inferAlongAxis,
      .run = Lowered{[=](const CallSite& site) { return lowerSoftmax(site, logarithm, flattens); }},
      .routes = flattens ? axesBeforeOne : allAxesButOne};
}

}  // namespace

void addNormalizations(OpRegistry& registry) {
  registry.add({.name = "BatchNormalization",
                .operands = {operand("x"), operand("scale"), operand("bias"), operand("mean"),
                             operand("variance")},
                .attrs = {floatAttr("epsilon", 1e-5F), floatAttr("momentum", 0.9F),
                          intAttr("training_mode", 0, 14), optionalAttr("spatial", int64_t{})},
                .traits = OpDef::Local,
                .accepts =
                    [](const Attrs& attrs) {
                      return attrs.integer("training_mode") == 0 &&
                             (!attrs.has("spatial") || attrs.integer("spatial") != 0);
                    },
                .infer = inferPerChannel,
                .run = Lowered{lowerBatchNorm},
                .routes =
                    [](const OpCall& call, const Types& results) {
                      AxisRoutes routes = batchAndChannels(call, results);
                      for (int64_t axis = 2; axis < results[0].rank(); ++axis)
                        routes.push_back({0, axis, 0, axis});
                      return routes;
                    }});
  registry.add({.name = "InstanceNormalization",
                .operands = {operand("x"), operand("scale", OperandSpec::Same),
                             operand("bias", OperandSpec::Same)},
                .attrs = {floatAttr("epsilon", 1e-5F)},
                .infer = inferPerChannel,
                .run = Lowered{lowerInstanceNorm},
                .routes = batchAndChannels});
  registry.add(
      {.name = "LayerNormalization",
       .since = 17,
       .operands = {operand("x"), operand("scale", OperandSpec::Same),
                    optionalOperand("bias", OperandSpec::Same)},
       .attrs = {intAttr("axis", -1), floatAttr("epsilon", 1e-5F), intAttr("stash_type", 1)},
       .infer = inferLayerNorm,
       .run = Lowered{lowerLayerNorm},
       .routes = axesBeforeOne});
  for (const bool perGroup : {false, true}) registry.add(defineGroupNorm(perGroup));
  registry.add({.name = "LRN",
                .operands = {operand("x")},
                .attrs = {requiredAttr("size", int64_t{}), floatAttr("alpha", 1e-4F),
                          floatAttr("beta", 0.75F), floatAttr("bias", 1)},
                .traits = OpDef::Local | OpDef::Transcendental,
                .infer = inferLrn,
                .run = Lowered{lowerLrn},
                .routes = [](const OpCall& call, const Types& results) {
                  return allAxesBut({1}, call, results);
                }});
  registry.add({.name = "LpNormalization",
                .operands = {operand("x")},
                .attrs = {intAttr("axis", -1), intAttr("p", 2)},
                .accepts =
                    [](const Attrs& attrs) {
                      return contains({1, 2}, attrs.integer("p"));
                    },
                .infer = inferAlongAxis,
                .run = Lowered{lowerLpNorm},
                .routes = allAxesButOne});
  for (const bool logarithm : {false, true}) {
    for (const bool flattens : {false, true}) registry.add(defineSoftmax(logarithm, flattens));
  }
}

}  // namespace ceras::ops
