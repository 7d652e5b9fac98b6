#include "analysis/batch_axis.hpp"

#include <algorithm>
#include <unordered_set>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras::analysis {
namespace {

using ValueSet = std::unordered_set<const Value*>;

/// Nothing if the model does not take such a batch.
std::optional<Graph> withBatch(const Graph& graph, std::vector<Ints> shapes, int64_t batch) {
  Graph fixed = graph.clone();
  auto shape = shapes.begin();
  for (GraphValue* input : fixed.inputs()) {
    if (input->fallback) continue;
    shape->front() = batch;
    input->declared = std::make_shared<const Declaration>(
        Declaration{TensorType::of(typeAsRead(*input).dtype, *shape++)});
  }
  try {
    inferTypes(fixed);
  } catch (const Error&) {
    return std::nullopt;
  }
  return fixed;
}

/// Follows the samples, and the numbers that come from their shapes, through a graph.
class SampleFlow {
 public:
  SampleFlow(const Model& model, int64_t batch) : model_(model), batch_(batch) {}

  bool staysApart(const Graph& graph, const Values& sampled) {
    samples_.insert(sampled.begin(), sampled.end());
    return std::all_of(graph.nodes().begin(), graph.nodes().end(),
                       [&](const GraphNode& node) { return follow(node); }) &&
           std::all_of(graph.outputs().begin(), graph.outputs().end(),
                       [&](const Value* output) { return samples_.contains(output); });
  }

  /// Of each value that holds samples, in order, for one sample.
  std::vector<Ints> shapes;
  /// Of the floats that are computed from shapes.
  std::vector<Tensor> numbers;

 private:
  bool follow(const GraphNode& node) {
    const auto reads = [&](const ValueSet& set) {
      return std::any_of(node.reads().begin(), node.reads().end(),
                         [&](const Value* value) { return set.contains(value); });
    };
    if (node.op() && (node.op()->has(OpDef::ShapeOnly) || (reads(sizes_) && !reads(samples_)))) {
      sizes_.insert(node.outputs().begin(), node.outputs().end());
      return true;
    }
    if (!reads(samples_)) return !reads(sizes_);
    if (!(node.body || node.domain() == kCustomDomain ? bodyStaysApart(node) : isApart(node)))
      return false;
    for (const Value* result : node.outputs()) {
      const TensorType& type = result->type();
      if (!type.isStatic() || type.rank() < 1 || type.dim(0).value() % batch_ != 0) return false;
      samples_.insert(result);
      shapes.push_back(type.dims());
      shapes.back()[0] /= batch_;
    }
    return true;
  }

  bool isApart(const Node& node) {
    if (!node.op()) return false;
    const AxisRoutes routes = ops::routesOf(node);
    const std::vector<OperandSpec>& specs = node.op()->operands;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value* x = node.input(i);
      if (sizes_.contains(x) &&
          specs[std::min(i, specs.size() - 1)].element != OperandSpec::Index) {
        numbers.push_back(constantOf(x));
        if (!numbers.back()) return false;
      }
      // A view may regroup the first axis, and still keeps the samples in their order.
      const bool isViewed = i == 0 && node.op()->has(OpDef::View);
      if (samples_.contains(x) && !isViewed && !ops::keepsAxis(routes, i, 0)) return false;
    }
    return true;
  }

  bool bodyStaysApart(const GraphNode& node) const {
    const CustomOperator* custom = findCustom(model_.operators, node.type());
    if (!node.body && !(custom && custom->instantiate)) return false;
    const Graph body =
        node.body ? node.body->clone() : custom->instantiate(callOf(node), kLastOpset);
    Values sampled;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (sizes_.contains(node.input(i))) return false;
      if (samples_.contains(node.input(i))) sampled.push_back(body.inputs()[i]);
    }
    SampleFlow inner(model_, batch_);
    return inner.staysApart(body, sampled) && inner.numbers.empty();
  }

  const Model& model_;
  int64_t batch_;
  ValueSet samples_;
  ValueSet sizes_;
};

}  // namespace

// A dynamic batch is tried at two sizes, at which one sample must see the same shapes and numbers.
bool keepsSamplesApart(const Model& model, const std::vector<Ints>& shapes) {
  constexpr int64_t kUnlikeAnyAxis = 11;
  const auto& inputs = model.graph.inputs();
  const Dim declared =
      (*std::find_if(inputs.begin(), inputs.end(), [](auto* x) { return !x->fallback; }))
          ->type()
          .dim(0);
  std::vector<SampleFlow> flows;
  for (const int64_t batch : declared.known() ? Ints{declared.value()} : Ints{1, kUnlikeAnyAxis}) {
    const std::optional<Graph> graph = withBatch(model.graph, shapes, batch);
    if (!graph) return false;
    Values sampled;
    std::copy_if(graph->inputs().begin(), graph->inputs().end(), std::back_inserter(sampled),
                 [](const GraphValue* input) { return !input->fallback; });
    if (!flows.emplace_back(model, batch).staysApart(*graph, sampled)) return false;
  }
  return flows[0].shapes == flows.back().shapes && flows[0].numbers == flows.back().numbers;
}

}  // namespace ceras::analysis
