#include "common/layers.hpp"

#include <algorithm>

#include "exec/evaluator.hpp"
#include "ops/activation.hpp"
#include "ops/common.hpp"

namespace ceras::passes {
namespace {

Refusal notConstant(const Node& layer, const Value* parameter) {
  if (producerOf(parameter, "DequantizeLinear"))
    return decline("quantized", "'{}' has quantized parameters", layer.name());
  if (GraphValue::of(parameter)->fallback) {
    return decline("runtime-weights",
                   "'{}' of '{}' is also a graph input, so callers may override it",
                   parameter->name(), layer.name());
  }
  return decline("runtime-weights", "'{}' of '{}' is not a constant", parameter->name(),
                 layer.name());
}

OrRefusal<Affine> batchNormAffine(const Node& norm) {
  std::vector<Vector> parameters;
  for (const Value* operand : norm.inputs().subspan(1)) {
    const Tensor constant = constantOf(operand);
    if (!isFloat(constant.dtype())) return notConstant(norm, operand);
    parameters.push_back(constant.values<double>());
  }
  return Affine::ofBatchNorm(parameters[0], parameters[1], parameters[2], parameters[3],
                             norm.attrs().real("epsilon"));
}

OrRefusal<Affine> arithmeticAffine(const Node& node, const Value* x) {
  const bool constantFirst = node.input(0) != x;
  const Value* operand = node.input(constantFirst ? 0 : 1);
  const TensorType& type = operand->type();
  const int64_t channels = x->type().dim(1).value();
  const int64_t channelAxis = type.rank() - (x->type().rank() - 1);
  bool perChannel = type.rank() <= x->type().rank();
  for (int64_t axis = 0; axis < type.rank(); ++axis)
    perChannel = perChannel &&
                 (type.dim(axis).is(1) || (axis == channelAxis && type.dim(axis).is(channels)));
  const Tensor constant = perChannel ? constantOf(operand) : Tensor();
  if (!constant) {
    return decline("not-per-channel", "'{}' is {}, which is not one number for each channel of {}",
                   operand->name(), type.str(), x->type().str());
  }
  const Vector numbers =
      ops::broadcastTo(constant.part(0, constant.size()), {channels}).values<double>();
  Affine affine = Affine::identity(channels);
  const bool scales = node.is("Mul") || node.is("Div");
  Vector& changed = scales ? affine.scale : affine.shift;
  changed = numbers;
  if (node.is("Div"))
    std::transform(numbers.begin(), numbers.end(), changed.begin(), [](double c) { return 1 / c; });
  if (node.is("Sub")) {
    for (double& negated : constantFirst ? affine.scale : affine.shift) negated = -negated;
  }
  return affine;
}

}  // namespace

const Value* affineOperand(const Node& node) {
  if (node.is("BatchNormalization")) return node.input(0);
  if (!node.is("Mul") && !node.is("Add") && !node.is("Sub") && !node.is("Div")) return nullptr;
  if (isComputable(node.input(1))) return node.input(0);
  return !node.is("Div") && isComputable(node.input(0)) ? node.input(1) : nullptr;
}

OrRefusal<Affine> affineOf(const Node& node) {
  const Value* x = affineOperand(node);
  const Dim channels = x->type().dim(1);
  if (!isFloat(x->type().dtype) || channels.value() < 1 || channels.value() > kMostChannels) {
    return decline("unknown-channels",
                   "'{}' reads {}, which is not a float tensor of known channels", node.name(),
                   x->type().str());
  }
  return node.is("BatchNormalization") ? batchNormAffine(node) : arithmeticAffine(node, x);
}

bool LinearLayer::isCandidate(const Node* node) {
  return node &&
         (node->is("Conv") || node->is("ConvTranspose") || node->is("Gemm") || node->is("MatMul"));
}

OrRefusal<LinearLayer> LinearLayer::of(const Node& node) {
  if (node.is("MatMul") && (node.input(0)->type().rank() != 2 || node.input(1)->type().rank() != 2))
    return decline("channel-axis", "the columns of '{}' are not axis 1 of its result", node.name());
  LinearLayer layer;
  layer.node_ = &node;
  layer.weight_ = constantOf(node.input(1));
  if (!layer.weight_) return notConstant(node, node.input(1));
  if (!isFloat(layer.weight_.dtype()) || layer.weight_.size() == 0)
    return decline("not-float", "the weight of '{}' is {}", node.name(),
                   layer.weight_.type().str());
  layer.channels_ = node.output()->type().dim(1).value();
  layer.bias_.assign(layer.channels_, 0);
  if (node.is("Gemm")) layer.alpha_ = node.attrs().real("alpha");
  if (!node.input(2)) return layer;

  const Tensor bias = constantOf(node.input(2));
  if (!bias) return notConstant(node, node.input(2));
  const int64_t rows = bias.rank() == 2 ? bias.shape()[0] : 1;
  layer.bias_ = ops::broadcastTo(bias, {rows, layer.channels_}).values<double>();
  const double beta = node.is("Gemm") ? node.attrs().real("beta") : 1;
  for (double& b : layer.bias_) b *= beta;
  return layer;
}

OrRefusal<LinearLayer> LinearLayer::feeding(const Value* value, const Node& reader) {
  const Node& node = *producerOf(value);
  if (ops::hasFusedActivation(node))
    return decline("fused-activation", "'{}' ends in an activation", node.name());
  if (const auto shared = sharedWithOthers(value, reader)) return *shared;
  return of(node);
}

Tensor LinearLayer::weightByOutput() const {
  const bool already = !isProduct() || (node_->is("Gemm") && node_->attrs().integer("transB") != 0);
  return already ? weight_ : ops::transposed(weight_, {1, 0});
}

// A product becomes a plain Dense.
Attrs LinearLayer::attrsForWeightByOutput() const {
  Attrs attrs = node_->attrs();
  if (!isProduct()) return attrs;
  attrs.erase("alpha");
  attrs.erase("beta");
  attrs.set("transB", int64_t{1});
  return attrs;
}

Tensor LinearLayer::roundedBias(const Vector& bias) const {
  const int64_t rows = std::ssize(bias) / channels_;
  return roundTo(weight_.dtype(), rows == 1 ? Ints{channels_} : Ints{rows, channels_}, bias);
}

OrRefusal<Patch::Ref> LinearLayer::addFollowedBy(Patch& patch, const Affine& affine) const {
  Vector bias = bias_;
  for (size_t i = 0; i < bias.size(); ++i)
    bias[i] = bias[i] * affine.scale[i % channels_] + affine.shift[i % channels_];
  if (!affine.scales()) {
    Attrs attrs = node_->attrs();
    attrs.erase("beta");
    return addCopy(patch, node_->input(0), attrs, weight_, roundedBias(bias));
  }
  Vector factors = affine.scale;
  for (double& factor : factors) factor *= alpha_;
  if (node_->is("ConvTranspose")) {  // Its weight is [inputs, outputs of the input's group, ...].
    const int64_t inputs = weight_.shape()[0];
    const int64_t perGroup = weight_.shape()[1];
    const int64_t inputsPerGroup = inputs / node_->attrs().integer("group");
    factors.resize(inputs * perGroup);
    for (int64_t row = 0; row < std::ssize(factors); ++row)
      factors[row] = affine.scale[row / perGroup / inputsPerGroup * perGroup + row % perGroup];
  }
  return addCopy(patch, node_->input(0), attrsForWeightByOutput(),
                 scaleRows(weightByOutput(), factors), roundedBias(bias));
}

OrRefusal<Patch::Ref> LinearLayer::addPrecededBy(Patch& patch, const Affine& affine,
                                                 Patch::Ref x) const {
  const Tensor weight = weightByOutput();
  const int64_t taps = ops::productOf(weight.shape(), 2, weight.rank());
  const Affine alpha{Vector(affine.scale.size(), alpha_), Vector(affine.scale.size(), 0)};
  const auto [scaled, added] = absorbInput(
      weight, isProduct() ? 1 : node_->attrs().integer("group"), affine.then(alpha).repeated(taps));
  Vector bias = bias_;
  for (size_t i = 0; i < bias.size(); ++i) bias[i] += added[i % channels_];
  return addCopy(patch, x, attrsForWeightByOutput(), scaled, roundedBias(bias));
}

OrRefusal<Patch::Ref> LinearLayer::addCopy(Patch& patch, Patch::Ref x, Attrs attrs,
                                           const Tensor& weight, const Tensor& bias) const {
  if (!weight || !bias) return leavesRange(node_->name(), weight_.dtype());
  const Value* oldWeight = node_->input(1);
  const Value* oldBias = node_->input(2);
  const bool sameWeight =
      weight.bytes().data() == weight_.bytes().data() && weight.shape() == weight_.shape();
  Patch::Refs operands{x, sameWeight ? oldWeight : patch.constant(weight, oldWeight->name())};
  if (oldBias || Affine{{}, bias.values<double>()}.shifts())
    operands.push_back(patch.constant(bias, oldBias ? oldBias->name() : node_->name() + ".bias"));
  return patch.add(isProduct() ? "Gemm" : node_->type(), operands, std::move(attrs), node_->name());
}

Rewrite foldIntoProducer(const Node& node) {
  const Value* x = affineOperand(node);
  if (!x || !LinearLayer::isCandidate(producerOf(x))) return NoMatch();
  const auto layer = LinearLayer::feeding(x, node);
  if (!layer) return layer.refusal();
  const auto affine = affineOf(node);
  if (!affine) return affine.refusal();
  Patch patch;
  const auto folded = layer->addFollowedBy(patch, *affine);
  if (!folded) return folded.refusal();
  patch.replace(node.output(), *folded);
  return patch;
}

Refusal leavesRange(const std::string& layer, DType dtype) {
  return decline("non-finite", "the new parameters of '{}' would leave the range of {}", layer,
                 nameOf(dtype));
}

}  // namespace ceras::passes
