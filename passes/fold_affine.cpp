// Folds per-channel maps A(x) = k * x + c, which are BatchNormalization and Mul, Add, Sub or Div by
// a constant:
//
//   A(Conv(x, W, b))          =>  Conv(x, k * W, k * b + c)
//   A(Concat(Conv, Conv))     =>  Concat(Conv', Conv')
//   Conv(A(x), W, b)          =>  Conv(x, W * k, b + W . c)   if c is 0 or there is no padding
//   A(BatchNorm(x))           =>  BatchNorm'(x), and the other way round
//   MatMul(x, W) + c          =>  Gemm(x, W, c)
//
// A positive k that is left then travels to wherever weights can take it; see analysis/scales.hpp.
#include <algorithm>
#include <cmath>

#include "analysis/scales.hpp"
#include "common/branch.hpp"
#include "ops/common.hpp"
#include "passes.hpp"
#include "rewrite/rewriter.hpp"

namespace ceras::passes {
namespace {

Rewrite foldThroughConcat(const Node& node) {
  const Value* x = affineOperand(node);
  const Node* concat = x ? producerOf(x, "Concat") : nullptr;
  if (!concat || x->type().rank() < 2 ||
      ops::normalizeAxis(concat->attrs().integer("axis"), x->type().rank()) != 1)
    return NoMatch();
  for (const Value* part : concat->inputs()) {
    if (!FoldableLayer::isCandidate(producerOf(part))) return NoMatch();
  }
  if (const auto shared = sharedWithOthers(x, node)) return *shared;
  std::vector<FoldableLayer> layers;
  for (const Value* part : concat->inputs()) {
    const auto layer = FoldableLayer::feeding(part, *concat);
    if (!layer) return layer.refusal();
    layers.push_back(*layer);
  }
  const auto affine = affineOf(node);
  if (!affine) return affine.refusal();

  Patch patch;
  Patch::Refs parts;
  size_t first = 0;
  for (const FoldableLayer& layer : layers) {
    const auto folded = layer.addFollowedBy(patch, affine->part(first, layer.channels()));
    if (!folded) return folded.refusal();
    parts.push_back(*folded);
    first += layer.channels();
  }
  patch.replace(node.output(), patch.add("Concat", parts, concat->attrs(), concat->name()));
  return patch;
}

/// The node that flattens an image to [batch, features] for `layer`, if there is one.
const Node* flattenBefore(const Node& layer) {
  const Node* view = producerOf(layer.input(0));
  if (!ops::has(view, OpDef::View) || !view->input(0) || view->output()->type().rank() != 2)
    return nullptr;
  const TensorType& image = view->input(0)->type();
  const Dim features =
      image.rank() < 2 ? Dim() : ops::dimProduct(std::span(*image.shape).subspan(1));
  return features.value() > 0 && features.sameAs(view->output()->type().dim(1)) ? view : nullptr;
}

Rewrite foldIntoReader(const Node& node) {
  const Node* flatten = flattenBefore(node);
  const Node& reader = flatten ? *flatten : node;
  const Node* before = producerOf(reader.input(0));
  const Value* x = before ? affineOperand(*before) : nullptr;
  const LinearForm form = ops::linearFormOf(node).value();
  if (!x || form.inputIsTransposed) return NoMatch();
  auto affine = affineOf(*before);
  if (!affine) return NoMatch();
  for (const Node* step : {&node, &reader}) {
    if (const auto shared = sharedWithOthers(step->input(0), *step)) return *shared;
  }
  const auto layer = FoldableLayer::of(node);
  if (!layer) return layer.refusal();
  if (const auto refusal = refuseCancellation(*affine, *before, layer->weight().dtype()))
    return *refusal;
  if (form.kind == LinearForm::Conv && affine->shifts()) {
    const auto window = windowOf(node);
    if (!window) return window.refusal();
    if (window->padded())
      return decline("inexact-border", "it pads with zeros, which '{}' would have shifted",
                     before->name());
  }

  Patch patch;
  Patch::Ref input = x;
  if (flatten) {
    Patch::Refs operands = operandsOf(*flatten);
    operands[0] = x;
    input = patch.add(flatten->type(), operands, flatten->attrs(), flatten->name());
    *affine = affine->repeated(flatten->output()->type().dim(1).value() / affine->scale.size());
  }
  const auto folded = layer->addPrecededBy(patch, *affine, input);
  if (!folded) return folded.refusal();
  patch.replace(node.output(), *folded);
  return patch;
}

/// Only where one of the two is a BatchNormalization already: a Mul and an Add suit more circuits.
Rewrite mergeIntoBatchNorm(const Node& second) {
  const Value* middle = affineOperand(second);
  const Node* first = middle ? producerOf(middle) : nullptr;
  const Value* x = first ? affineOperand(*first) : nullptr;
  if (!x || sharedWithOthers(middle, second)) return NoMatch();
  const Node& norm = first->op()->affine ? second : *first;
  if (!norm.is("BatchNormalization")) return NoMatch();
  const auto inner = affineOf(*first);
  const auto outer = affineOf(second);
  if (!inner || !outer) return NoMatch();

  Affine both = inner->then(*outer);
  const Ints shape{std::ssize(both.scale)};
  for (double& k : both.scale) k *= std::sqrt(1.0 + norm.attrs().real("epsilon"));
  const Affine neutral = Affine::identity(both.scale.size());
  Patch patch;
  Patch::Refs operands{x};
  for (const Vector& values : {both.scale, both.shift, neutral.shift, neutral.scale}) {
    const Value* old = norm.input(operands.size());
    const Tensor parameter = roundTo(old->type().dtype, shape, values);
    if (!parameter) return leavesRange(norm.name(), old->type().dtype);
    operands.push_back(patch.constant(parameter, old->name()));
  }
  patch.replace(second.output(), patch.add(norm.type(), operands, norm.attrs(), norm.name()));
  return patch;
}

/// For what foldIntoProducer cannot take: a variable factor, or a bias with several rows.
Rewrite matMulAddToGemm(const Node& add) {
  const Value* product = affineOperand(add);
  const Node* matMul = product ? producerOf(product, "MatMul") : nullptr;
  if (!matMul || !isFloat(product->type().dtype) || sharedWithOthers(product, add) ||
      !sameShape(product->type(), add.output()->type()))
    return NoMatch();
  for (const Value* factor : matMul->inputs()) {
    if (factor->type().rank() != 2 || producerOf(factor, "DequantizeLinear")) return NoMatch();
  }
  const Value* bias = add.input(add.input(0) == product ? 1 : 0);
  Patch patch;
  patch.replace(add.output(),
                patch.add("Gemm", {matMul->input(0), matMul->input(1), bias}, {}, matMul->name()));
  return patch;
}

constexpr const char* kFoldAffine = "fold-affine";
constexpr const char* kMoveScale = "move-scale";

/// Chooses factors for the classes on either side of a scaler, so that it multiplies by 1. A factor
/// of 0 is still open. Returns false, and chooses nothing, if that cannot be.
bool cancel(const analysis::ChannelGroups& classes, const Node& node,
            std::vector<double>& factors) {
  const analysis::Scaler scaler = *analysis::Scaler::of(node);
  const std::span<const size_t> in = classes.of(node.input(scaler.index));
  const std::span<const size_t> out = classes.of(node.output());
  std::vector<size_t> chosen;
  const auto choose = [&](size_t index, double factor) {
    if (factors[index] != 0) return;
    factors[index] = factor;
    chosen.push_back(index);
  };
  for (size_t c = 0; c < in.size(); ++c) {
    choose(in[c], factors[out[c]] == 0 ? 1 : factors[out[c]] * scaler.factors[c]);
    choose(out[c], factors[in[c]] / scaler.factors[c]);
    if (std::abs(factors[out[c]] * scaler.factors[c] / factors[in[c]] - 1) < 0x1p-26) continue;
    for (const size_t index : chosen) factors[index] = 0;
    return false;
  }
  return true;
}

/// Makes scalers multiply by 1, and adds those to `idle`.
void moveScales(Rewriter& rewriter, const Graph& graph, std::set<const Node*>& idle) {
  std::vector<const Node*> scalers;
  Values seeds;
  for (const GraphNode& node : graph.nodes()) {
    const auto scaler = graph.impossible ? std::nullopt : analysis::Scaler::of(node);
    if (!scaler || node.result()->annotated || needsAlias(node.output(), node.input(scaler->index)))
      continue;
    scalers.push_back(&node);
    seeds.insert(seeds.end(), {node.output(), node.input(scaler->index)});
  }
  const analysis::ChannelGroups classes(seeds);
  std::vector<double> factors(classes.size());
  for (size_t i = 0; i < factors.size(); ++i) factors[i] = classes.isPinned(i) ? 1 : 0;
  std::erase_if(scalers, [&](const Node* node) { return !cancel(classes, *node, factors); });
  if (scalers.empty()) return;
  std::replace(factors.begin(), factors.end(), 0, 1);
  if (classes.rescale(rewriter, graph, factors, {Effect::Rounding, kFoldAffine, kMoveScale}))
    idle.insert(scalers.begin(), scalers.end());
}

void moveScalesAway(PassContext& context) {
  Rewriter& rewriter = Rewriter::of(context);
  std::set<const Node*> idle;
  forEachGraph(rewriter.model().graph,
               [&](const Graph& graph) { moveScales(rewriter, graph, idle); });
  const auto remove = [&](const Node& node) -> Rewrite {
    if (idle.erase(&node) == 0) return NoMatch();
    return forward(node, node.input(analysis::Scaler::of(node)->index));
  };
  if (!idle.empty()) context.apply({{kMoveScale, {}, remove}});
}

}  // namespace

Pass foldAffine() {
  const std::vector<std::string> affine{"BatchNormalization", "Mul", "Add", "Sub", "Div"};
  return {.name = kFoldAffine,
          .summary = "Fold per-channel Mul, Add, Sub, Div and BatchNormalization into a neighbour",
          .rules = {{"into-producer", affine, foldIntoProducer},
                    {"matmul-add", {"Add"}, matMulAddToGemm},
                    {"through-concat", affine, foldThroughConcat},
                    {"into-batch-norm", affine, mergeIntoBatchNorm},
                    {"into-reader", {"Conv", "Gemm", "MatMul"}, foldIntoReader}},
          .wholeModel = moveScalesAway};
}

}  // namespace ceras::passes
