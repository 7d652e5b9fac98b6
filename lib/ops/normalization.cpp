// Normalizations, Softmax among them.
#include <algorithm>

#include "ops/common.hpp"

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
Array deviationOf(const Site& site, const Array& variance) {
  const Array epsilon = Array::scalar(variance.dtype(), site.call.attrs.real("epsilon"));
  return site.build.unary(Unary::Sqrt, site.build.binary(Binary::Add, variance, epsilon));
}

Array standardize(const Site& site, int64_t firstAxis) {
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

Arrays lowerBatchNorm(const Site& site) {
  plan::Builder& build = site.build;
  const Array x = site.floats(0);
  const Array scale = build.binary(Binary::Div, site.floats(1), deviationOf(site, site.floats(4)));
  const Array shift =
      build.binary(Binary::Sub, site.floats(2), build.binary(Binary::Mul, site.floats(3), scale));
  return site.finish(scaleChannels(build, x, scale, shift));
}

Arrays lowerInstanceNorm(const Site& site) {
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

Arrays lowerLayerNorm(const Site& site) {
  const int64_t axis = normalizeAxis(site.call.attrs.integer("axis"), site.results[0].rank());
  const Array y = site.build.binary(Binary::Mul, standardize(site, axis), site.floats(1));
  return site.finish(site.operand(2) ? site.build.binary(Binary::Add, y, site.floats(2)) : y);
}

Arrays lowerSoftmax(const Site& site, bool logarithm, bool flattens) {
  plan::Builder& build = site.build;
  const Array x = site.floats(0);
  const int64_t axis = normalizeAxis(site.call.attrs.integer("axis"), x.rank());
  const Ints axes = flattens ? axesFrom(x, axis) : Ints{axis};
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
      .infer =
          [](const OpCall& call) {
            if (call.type(0).shape) normalizeAxis(call.attrs.integer("axis"), call.type(0).rank());
            return likeFirstOperand(call);
          },
      .run = Lowered{[=](const Site& site) { return lowerSoftmax(site, logarithm, flattens); }}};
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
                .run = Lowered{lowerBatchNorm}});
  registry.add({.name = "InstanceNormalization",
                .operands = {operand("x"), operand("scale", OperandSpec::Same),
                             operand("bias", OperandSpec::Same)},
                .attrs = {floatAttr("epsilon", 1e-5F)},
                .infer = inferPerChannel,
                .run = Lowered{lowerInstanceNorm}});
  registry.add(
      {.name = "LayerNormalization",
       .since = 17,
       .operands = {operand("x"), operand("scale", OperandSpec::Same),
                    optionalOperand("bias", OperandSpec::Same)},
       .attrs = {intAttr("axis", -1), floatAttr("epsilon", 1e-5F), intAttr("stash_type", 1)},
       .infer = inferLayerNorm,
       .run = Lowered{lowerLayerNorm}});
  for (const bool logarithm : {false, true}) {
    for (const bool flattens : {false, true}) registry.add(defineSoftmax(logarithm, flattens));
  }
}

}  // namespace ceras::ops
