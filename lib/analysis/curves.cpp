#include "analysis/curves.hpp"

#include <algorithm>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"

namespace ceras::analysis {
namespace {

bool isOneNumber(const Value* value) {
  return !value || (isComputable(value) && product(value->type().dims()) == 1);
}

bool isPointwiseBody(const Model& model, const Graph& body) {
  return std::all_of(body.nodes().begin(), body.nodes().end(), [&](const GraphNode& node) {
    return isComputable(node.output()) ||
           (isPointwise(model, node) &&
            std::none_of(node.inputs().begin(), node.inputs().end(),
                         [](const Value* x) { return isComputable(x) && !isOneNumber(x); }));
  });
}

}  // namespace

bool isPointwise(const Model& model, const GraphNode& node) {
  if (node.outputs().size() != 1 || !canEvaluate(node)) return false;
  if (node.body) return isPointwiseBody(model, *node.body);
  if (node.domain() != kCustomDomain)
    return node.op() && (node.op()->has(OpDef::Elementwise) || node.op()->has(OpDef::Converts));
  const CustomOperator* custom = findCustom(model.operators, node.type());
  return custom && isPointwiseBody(model, custom->instantiate(callOf(node), kLastOpset));
}

bool Curve::isClosed() const {
  const auto staysInside = [&](const Value* value) {
    return value == output || std::all_of(value->uses().begin(), value->uses().end(), [&](Use use) {
             return std::count(layers.begin(), layers.end(), use.node) > 0;
           });
  };
  return staysInside(input) && std::all_of(layers.begin(), layers.end(), [&](const Node* layer) {
           return staysInside(layer->output());
         });
}

std::vector<float> Curve::at(const std::vector<float>& points, bool portable) const {
  Ints shape(std::max<int64_t>(input->type().rank(), 1), 1);
  shape.back() = std::ssize(points);
  const Evaluation evaluation =
      evaluate({&output, 1}, {{input, Tensor::of(shape, points).as(input->type().dtype)}},
               {.wide = portable});
  if (!evaluation.gaps.empty()) fail<Unsupported>("{}", evaluation.gaps[0].message);
  return evaluation.results[0].values<float>();
}

std::vector<Curve> curvesOf(const Model& model, const std::function<bool(const Value*)>& stops) {
  std::unordered_map<const Node*, const Value*> inputOf;
  const auto ends = [&](const Value* value) { return stops && stops(value); };
  for (const GraphNode& node : model.graph.nodes()) {
    std::set<const Value*> sources;
    for (const Value* x : node.inputs()) {
      if (isOneNumber(x)) continue;
      const auto earlier = ends(x) ? inputOf.end() : inputOf.find(x->producer());
      sources.insert(earlier == inputOf.end() ? x : earlier->second);
    }
    const Value* source = sources.size() == 1 ? *sources.begin() : nullptr;
    if (source && !isComputable(source) && isFloat(source->type().dtype) &&
        isPointwise(model, node) && source->type().rank() == node.output()->type().rank())
      inputOf[&node] = source;
  }
  std::vector<Curve> curves;
  for (const GraphNode& node : model.graph.nodes()) {
    if (!inputOf.contains(&node) || !isFloat(node.output()->type().dtype)) continue;
    const Value* output = node.output();
    const auto leaves = [&](const Use& use) { return !inputOf.contains(use.node); };
    if (!ends(output) && std::none_of(output->uses().begin(), output->uses().end(), leaves))
      continue;
    Curve curve{inputOf[&node], output, executionOrder({&output, 1}, {{inputOf[&node], {}}})};
    std::erase_if(curve.layers, [&](const Node* layer) { return !inputOf.contains(layer); });
    curves.push_back(std::move(curve));
  }
  return curves;
}

}  // namespace ceras::analysis
