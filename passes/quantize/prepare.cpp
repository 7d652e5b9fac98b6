// Exact rewrites that come before quantization:
//
//   Sum(a, b, c)             =>  Add(Add(a, b), c)
//   ReduceMean over images   =>  GlobalAveragePool
//   k * x + c by channel     =>  a depthwise Conv
//   PRelu(x, k)              =>  Relu(x) + k * min(x, 0)
#include <algorithm>

#include "analysis/filters.hpp"
#include "common/layers.hpp"
#include "eval/evaluator.hpp"
#include "learning.hpp"
#include "ops/activation.hpp"
#include "ops/common.hpp"
#include "ops/reduce.hpp"
#include "passes.hpp"
#include "quant/survey.hpp"

namespace ceras::passes {
namespace {

Rewrite sumAsAdds(const Node& node) {
  if (node.inputs().size() < 2 || !isFloat(node.output()->type().dtype)) return NoMatch();
  Patch patch;
  Patch::Ref sum = node.input(0);
  for (size_t i = 1; i < node.inputs().size(); ++i)
    sum = patch.add("Add", {sum, node.input(i)}, {},
                    i + 1 == node.inputs().size() ? node.name() : "");
  return patch.replace(node.output(), sum);
}

Rewrite meanAsPool(const Node& node) {
  const TensorType& x = node.input(0)->type();
  Ints axes = ops::reducedAxes(callOf(node)).value_or(Ints());
  std::sort(axes.begin(), axes.end());
  if (x.rank() < 3 || !isFloat(x.dtype) || axes != ops::offsets(x.rank() - 2, 1, 2))
    return NoMatch();
  Patch patch;
  const Patch::Ref mean = patch.add("GlobalAveragePool", {node.input(0)}, {}, node.name());
  return patch.replace(node.output(),
                       node.attrs().integer("keepdims") != 0 ? mean : patch.add("Flatten", {mean}));
}

std::optional<Patch::Ref> addDepthwise(Patch& patch, Patch::Ref x, const TensorType& type,
                                       const Affine& affine, const std::string& name) {
  Ints shape(type.rank(), 1);
  shape[0] = std::ssize(affine.scale);
  const Tensor weight = roundTo(type.dtype, shape, affine.scale);
  const Tensor bias = roundTo(type.dtype, {shape[0]}, affine.shift);
  if (!weight || !bias) return std::nullopt;
  return patch.add("Conv", {x, patch.constant(weight), patch.constant(bias)}, {{"group", shape[0]}},
                   name);
}

bool isImage(const Value* x) { return x && x->type().rank() >= 3 && x->type().rank() <= 5; }

Rewrite affineAsConv(const Node& node) {
  const Value* x = affineOperand(node);
  if (!isImage(x)) return NoMatch();
  const auto affine = affineOf(node);
  const bool oneNumber = std::any_of(node.inputs().begin(), node.inputs().end(),
                                     [&](auto* v) { return node.op()->affine && scalarOf(v); });
  Patch patch;
  const auto conv =
      affine && !oneNumber ? addDepthwise(patch, x, x->type(), *affine, node.name()) : std::nullopt;
  if (!conv) return NoMatch();
  return patch.replace(node.output(), *conv);
}

Rewrite slopesAsConv(const Node& node) {
  const Value* x = node.input(0);
  const Tensor slopes = constantOf(node.input(1));
  if (!isImage(x) || slopes.size() < 2 || !x->type().dim(1).is(slopes.size()) ||
      !slopes.type().dim(slopes.rank() - x->type().rank() + 1).is(slopes.size()))
    return NoMatch();
  Patch patch;
  const Patch::Ref negative = ops::addActivation(
      patch, {ops::Activation::Clip, -std::numeric_limits<float>::infinity(), 0}, x, {});
  const auto sloped = addDepthwise(patch, negative, x->type(),
                                   {slopes.values<double>(), Vector(slopes.size())}, {});
  if (!sloped) return NoMatch();
  return patch.replace(node.output(),
                       patch.add("Add", {patch.add("Relu", {x}), *sloped}, {}, node.name()));
}

/// The names of the layers that one with weights depends on, unless they are to stay in float.
std::set<std::string> earlyLayers(const Graph& graph, const std::vector<std::string>& keepFloat) {
  Values inputs;
  for (const GraphNode& node : graph.nodes()) {
    if (analysis::Filters::canDescribe(node)) inputs.push_back(node.input(0));
  }
  std::set<std::string> names;
  for (const GraphNode* node : executionOrder(inputs, {})) {
    if (!quant::isNamedBy(*node, keepFloat)) names.insert(node->name());
  }
  return names;
}

void runRules(Rewriter& rewriter, const std::vector<Pass>& passes) {
  Stage stage;
  for (const Pass& pass : passes) stage.push_back(&pass);
  rewriter.runRules(stage);
}

}  // namespace

void prepareForIntegers(Rewriter& rewriter, const std::vector<std::string>& keepFloat,
                        bool addsWeights) {
  Pass spelling{.name = "quantize",
                .rules = {{"sum", {"Sum"}, sumAsAdds}, {"mean", {"ReduceMean"}, meanAsPool}}};
  runRules(rewriter,
           {simplify(), recognize(), fuseBatchNorm(), foldAffine(), fuseSwish(), spelling});
  if (!addsWeights) return;
  const std::set<std::string> early = earlyLayers(rewriter.model().graph, keepFloat);
  const auto ifEarly = [&](Rewrite (*rewrite)(const Node&)) {
    return [&early, rewrite](const Node& node) {
      return early.contains(node.name()) ? rewrite(node) : NoMatch();
    };
  };
  spelling.rules = {
      {"affine", {"BatchNormalization", "Mul", "Add", "Sub", "Div"}, ifEarly(affineAsConv)},
      {"slopes", {"PRelu"}, ifEarly(slopesAsConv)}};
  // One Conv takes all the maps that follow each other.
  Pass folds = foldAffine();
  folds.rules.resize(1);
  runRules(rewriter, {folds, spelling});
}

}  // namespace ceras::passes
