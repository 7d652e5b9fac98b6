// Normalizations, Softmax among them.
#include <algorithm>
#include <cmath>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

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

/// Calls transform(index, row) on a float64 copy of each run of `length` elements.
Tensor mapRows(const Tensor& x, int64_t length,
               const std::function<void(int64_t, std::span<double>)>& transform) {
  if (!isFloat(x.dtype())) fail<Unsupported>("there is no kernel for {}", nameOf(x.dtype()));
  Tensor y = Tensor::allocate(x.dtype(), x.shape());
  std::vector<double> row(length);
  for (int64_t at = 0; at < x.size(); at += length) {
    const int64_t offset = byteSize(x.dtype(), at);
    convertElements(x.dtype(), x.data<char>() + offset, DType::Float64, row.data(), length);
    transform(at / length, row);
    convertElements(DType::Float64, row.data(), x.dtype(), y.mutableData<char>() + offset, length);
  }
  return y;
}

int64_t sizeFrom(const Tensor& x, int64_t axis) {
  return productOf(x.shape(), std::min(axis, x.rank()), x.rank());
}

void standardize(std::span<double> row, double epsilon) {
  const auto count = static_cast<double>(row.size());
  double mean = 0;
  double variance = 0;
  for (const double v : row) mean += v / count;
  for (const double v : row) variance += (v - mean) * (v - mean) / count;
  for (double& v : row) v = (v - mean) / std::sqrt(variance + epsilon);
}

Tensors runBatchNorm(const OpCall& call, const Types& /*out*/) {
  const auto gamma = call.value(1).values<double>();
  const auto beta = call.value(2).values<double>();
  const auto mean = call.value(3).values<double>();
  const auto variance = call.value(4).values<double>();
  const double epsilon = call.attrs.real("epsilon");
  return {mapRows(call.value(0), sizeFrom(call.value(0), 2), [&](int64_t i, std::span<double> row) {
    const size_t c = i % gamma.size();
    const double inverse = 1 / std::sqrt(variance[c] + epsilon);
    for (double& v : row) v = (v - mean[c]) * inverse * gamma[c] + beta[c];
  })};
}

Tensors runInstanceNorm(const OpCall& call, const Types& /*out*/) {
  const auto scale = call.value(1).values<double>();
  const auto bias = call.value(2).values<double>();
  return {mapRows(call.value(0), sizeFrom(call.value(0), 2), [&](int64_t i, std::span<double> row) {
    standardize(row, call.attrs.real("epsilon"));
    for (double& v : row) v = v * scale[i % scale.size()] + bias[i % bias.size()];
  })};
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

Tensors runLayerNorm(const OpCall& call, const Types& /*out*/) {
  const Tensor& x = call.value(0);
  const int64_t length = sizeFrom(x, normalizeAxis(call.attrs.integer("axis"), x.rank()));
  const Tensor scale = broadcastTo(load<double>(call, 1), x.shape());
  const Tensor bias = call.has(2) ? broadcastTo(load<double>(call, 2), x.shape()) : Tensor();
  return {mapRows(x, length, [&](int64_t i, std::span<double> row) {
    standardize(row, call.attrs.real("epsilon"));
    for (int64_t j = 0, at = i * length; j < length; ++j, ++at)
      row[j] = row[j] * scale.data<double>()[at] + (bias ? bias.data<double>()[at] : 0);
  })};
}

void softmax(std::span<double> row, bool logarithm) {
  const double largest = *std::max_element(row.begin(), row.end());
  double sum = 0;
  for (const double v : row) sum += std::exp(v - largest);
  for (double& v : row) v = logarithm ? v - largest - std::log(sum) : std::exp(v - largest) / sum;
}

/// Before opset 13, Softmax spans all axes from `axis` on.
OpDef defineSoftmax(bool logarithm, bool flattens) {
  return {.name = logarithm ? "LogSoftmax" : "Softmax",
          .since = flattens ? kFirstOpset : 13,
          .until = flattens ? 12 : kLastOpset,
          .operands = {operand("x")},
          .attrs = {intAttr("axis", flattens ? 1 : -1)},
          .traits = OpDef::Transcendental,
          .infer =
              [](const OpCall& call) {
                if (call.type(0).shape)
                  normalizeAxis(call.attrs.integer("axis"), call.type(0).rank());
                return likeFirstOperand(call);
              },
          .run = [=](const OpCall& call, const Types&) -> Tensors {
            const Tensor& x = call.value(0);
            const int64_t axis = normalizeAxis(call.attrs.integer("axis"), x.rank());
            Ints swap = indexRange(x.rank());
            if (!flattens) std::swap(swap[axis], swap.back());
            const Tensor y =
                mapRows(transposed(x, swap), flattens ? sizeFrom(x, axis) : x.shape()[axis],
                        [=](int64_t, std::span<double> row) { softmax(row, logarithm); });
            return {transposed(y, swap)};
          }};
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
                .run = runBatchNorm});
  registry.add({.name = "InstanceNormalization",
                .operands = {operand("x"), operand("scale", OperandSpec::Same),
                             operand("bias", OperandSpec::Same)},
                .attrs = {floatAttr("epsilon", 1e-5F)},
                .infer = inferPerChannel,
                .run = runInstanceNorm});
  registry.add(
      {.name = "LayerNormalization",
       .since = 17,
       .operands = {operand("x"), operand("scale", OperandSpec::Same),
                    optionalOperand("bias", OperandSpec::Same)},
       .attrs = {intAttr("axis", -1), floatAttr("epsilon", 1e-5F), intAttr("stash_type", 1)},
       .infer = inferLayerNorm,
       .run = runLayerNorm});
  for (const bool logarithm : {false, true}) {
    for (const bool flattens : {false, true}) registry.add(defineSoftmax(logarithm, flattens));
  }
}

}  // namespace ceras::ops
