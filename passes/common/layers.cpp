#include "common/layers.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"

namespace ceras::passes {
namespace {

Refusal notConstant(const Node& layer, const Value* parameter) {
  if (producerOf(parameter, "DequantizeLinear"))
    return decline("quantized", "'{}' has quantized parameters", layer.name());
  if (const Node* cast = producerOf(parameter); cast && unpacks(*cast)) return storedSmall(*cast);
  if (GraphValue::of(parameter)->fallback) {
    return decline("runtime-weights",
                   "'{}' of '{}' is also a graph input, so callers may override it; see "
                   "--freeze-weights",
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

OrRefusal<Affine> arithmeticAffine(const Node& node, const TensorType& x, int64_t along) {
  const bool constantFirst = node.input(0) != affineOperand(node);
  const Value* operand = node.input(constantFirst ? 0 : 1);
  const TensorType& type = operand->type();
  const int64_t channels = x.dim(along).value();
  const int64_t channelAxis = type.rank() - (x.rank() - along);
  bool perChannel = type.rank() <= x.rank();
  for (int64_t axis = 0; axis < type.rank(); ++axis)
    perChannel = perChannel &&
                 (type.dim(axis).is(1) || (axis == channelAxis && type.dim(axis).is(channels)));
  const Tensor constant = perChannel ? constantOf(operand) : Tensor();
  if (!constant) {
    return decline("not-per-channel", "'{}' is {}, which is not one number for each channel of {}",
                   operand->name(), type.str(), x.str());
  }
  const Vector numbers =
      ops::broadcastTo(constant.part(0, constant.size()), {channels}).values<double>();
  Affine affine;
  for (const double number : numbers) {
    const AffineMap map = node.op()->affine(constantFirst ? 1 : 0, number).value();
    affine.scale.push_back(map.scale);
    affine.shift.push_back(map.shift);
  }
  return affine;
}

/// Whether `node` only reshapes the axes behind the channels.
bool keepsChannels(const Node& node) {
  // A computed shape may itself read the layer that is being replaced.
  if (!node.op() || !node.op()->has(OpDef::View) || !node.input(0) ||
      (node.input(1) && !node.input(1)->constant()))
    return false;
  const TensorType& x = node.input(0)->type();
  const TensorType& y = node.output()->type();
  return x.dim(0).sameAs(y.dim(0)) && x.dim(1).sameAs(y.dim(1));
}

}  // namespace

const Value* affineOperand(const Node& node) {
  if (node.is("BatchNormalization")) return node.input(0);
  for (const size_t i : {0, 1}) {
    if (node.op() && node.op()->affine && isComputable(node.input(1 - i)) &&
        node.op()->affine(i, 1))
      return node.input(i);
  }
  return nullptr;
}

OrRefusal<Affine> affineOf(const Node& node) {
  // A BatchNormalization's parameters tell the channels, which show in its result.
  return affineOf(node, (node.op()->affine ? affineOperand(node) : node.output())->type());
}

OrRefusal<Affine> affineOf(const Node& node, const TensorType& operand, int64_t axis) {
  const int64_t channels = operand.dim(axis).value();
  if (!isFloat(operand.dtype) || channels < 1 || channels > kMostChannels) {
    return decline("unknown-channels",
                   "'{}' reads {}, which is not a float tensor of known channels", node.name(),
                   operand.str());
  }
  if (node.op()->affine) return arithmeticAffine(node, operand, axis);
  auto affine = batchNormAffine(node);
  if (affine && (axis != 1 || std::ssize(affine->scale) != channels))
    return decline("unknown-channels", "the parameters of '{}' do not fit {}", node.name(),
                   operand.str());
  return affine;
}

std::optional<Refusal> refuseCancellation(const Affine& affine, const Node& node, DType dtype) {
  const double limit = dtype == DType::Float64 ? 0x1p20 : dtype == DType::Float32 ? 512 : 8;
  for (const double shift : affine.shift) {
    if (std::abs(shift) > limit)
      return decline("cancellation", "'{}' shifts by {:.4g}, too much to fold forward in {}",
                     node.name(), shift, nameOf(dtype));
  }
  return std::nullopt;
}

bool FoldableLayer::isCandidate(const Node* node) {
  return analysis::LinearLayer::ofFloats(node).has_value();
}

OrRefusal<FoldableLayer> FoldableLayer::of(const Node& node) {
  FoldableLayer layer;
  const analysis::LinearLayer& view = layer.view_ = analysis::LinearLayer::of(&node).value();
  if (view.isDense() && (node.output()->type().rank() != 2 || view.weight()->type().rank() != 2))
    return decline("channel-axis", "the columns of '{}' are not axis 1 of its result", node.name());
  layer.weight_ = constantOf(view.weight());
  if (!layer.weight_) return notConstant(node, view.weight());
  if (!isFloat(layer.weight_.dtype()) || layer.weight_.size() == 0)
    return decline("not-float", "the weight of '{}' is {}", node.name(),
                   layer.weight_.type().str());
  if (view.bias() && view.beta != 0 && !constantOf(view.bias()))
    return notConstant(node, view.bias());
  layer.channels_ = node.output()->type().dim(1).value();
  layer.bias_ = view.biasValues(layer.channels_);
  return layer;
}

OrRefusal<FoldableLayer> FoldableLayer::feeding(const Value* value, const Node& reader) {
  const Node& node = *producerOf(value);
  if (const auto shared = sharedWithOthers(value, reader)) return *shared;
  return of(node);
}

// A product becomes a plain Dense.
Attrs FoldableLayer::attrsForWeightByOutput() const {
  Attrs attrs = node().attrs();
  if (!view_.isDense()) return attrs;
  attrs.erase("alpha");
  attrs.erase("beta");
  attrs.set("transB", int64_t{1});
  return attrs;
}

Tensor FoldableLayer::roundedBias(const Vector& bias) const {
  const int64_t rows = std::ssize(bias) / channels_;
  return roundTo(weight_.dtype(), rows == 1 ? Ints{channels_} : Ints{rows, channels_}, bias);
}

OrRefusal<Patch::Ref> FoldableLayer::addFollowedBy(Patch& patch, const Affine& affine) const {
  Vector bias = bias_;
  for (size_t i = 0; i < bias.size(); ++i)
    bias[i] = bias[i] * affine.scale[i % channels_] + affine.shift[i % channels_];
  if (!affine.scales()) {
    Attrs attrs = node().attrs();
    attrs.erase("beta");
    return addCopy(patch, node().input(0), attrs, weight_, roundedBias(bias));
  }
  Vector factors = affine.scale;
  for (double& factor : factors) factor *= view_.alpha;
  Tensor weight = scaleRows(view_.weightByOutput(), factors);
  if (weight && view_.kind == LinearForm::ConvTranspose)
    weight = analysis::transposedWithinGroups(weight, view_.groups);
  return addCopy(patch, node().input(0), attrsForWeightByOutput(), weight, roundedBias(bias));
}

OrRefusal<Patch::Ref> FoldableLayer::addPrecededBy(Patch& patch, const Affine& affine,
                                                   Patch::Ref x) const {
  const Tensor weight = view_.weightByOutput();
  const int64_t taps = ops::productOf(weight.shape(), 2, weight.rank());
  const Affine alpha{Vector(affine.scale.size(), view_.alpha), Vector(affine.scale.size(), 0)};
  const auto [scaled, added] = absorbInput(weight, view_.groups, affine.then(alpha).repeated(taps));
  Vector bias = bias_;
  for (size_t i = 0; i < bias.size(); ++i) bias[i] += added[i % channels_];
  return addCopy(patch, x, attrsForWeightByOutput(), scaled, roundedBias(bias));
}

OrRefusal<Patch::Ref> FoldableLayer::addCopy(Patch& patch, Patch::Ref x, Attrs attrs,
                                             const Tensor& weight, const Tensor& bias) const {
  if (!weight || !bias) return leavesRange(node().name(), weight_.dtype());
  const Value* oldWeight = node().input(1);
  const Value* oldBias = node().input(2);
  const bool sameWeight =
      weight.bytes().data() == weight_.bytes().data() && weight.shape() == weight_.shape();
  Patch::Refs operands{x, sameWeight ? oldWeight : patch.constant(weight, oldWeight->name())};
  if (oldBias || Affine{{}, bias.values<double>()}.shifts())
    operands.push_back(patch.constant(bias, oldBias ? oldBias->name() : node().name() + ".bias"));
  return patch.add(view_.isDense() ? "Gemm" : node().type(), operands, std::move(attrs),
                   node().name());
}

Rewrite foldIntoProducer(const Node& node) {
  constexpr size_t kLongestRun = 6;
  std::vector<const Node*> run;  // From `node` up.
  const Value* x = nullptr;
  const auto operandOf = [](const Node& step) {
    return keepsChannels(step) ? step.input(0) : affineOperand(step);
  };
  for (const Node* step = &node; !FoldableLayer::isCandidate(step); step = producerOf(x)) {
    x = step && run.size() < kLongestRun ? operandOf(*step) : nullptr;
    if (!x) return NoMatch();
    run.push_back(step);
  }
  const auto layer = FoldableLayer::feeding(x, *run.back());
  if (!layer) return layer.refusal();
  Affine all = Affine::identity(layer->channels());
  for (auto step = run.rbegin(); step != run.rend(); ++step) {
    if (const auto shared = sharedWithOthers(operandOf(**step), **step)) return *shared;
    if (keepsChannels(**step)) continue;
    const auto affine = affineOf(**step);
    if (!affine) return affine.refusal();
    all = all.then(*affine);
  }

  Patch patch;
  auto result = layer->addFollowedBy(patch, all);
  if (!result) return result.refusal();
  for (auto step = run.rbegin(); step != run.rend(); ++step) {
    if (!keepsChannels(**step)) continue;
    Patch::Refs operands = operandsOf(**step);
    operands[0] = *result;
    result = patch.add((*step)->op()->key(), operands, (*step)->attrs(), (*step)->name());
  }
  patch.replace(node.output(), *result);
  return patch;
}

Refusal leavesRange(const std::string& layer, DType dtype) {
  return decline("non-finite", "the new parameters of '{}' would leave the range of {}", layer,
                 nameOf(dtype));
}

}  // namespace ceras::passes
