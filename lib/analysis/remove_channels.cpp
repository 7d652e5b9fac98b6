#include <algorithm>

#include "analysis/channel_ties.hpp"
#include "analysis/resizing.hpp"
#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/graph_builder.hpp"

namespace ceras::analysis {
namespace {

Tensor takenAlong(const Tensor& x, int64_t axis, const Ints& indices) {
  plan::Builder build;
  return build.tensor(
      build.take(plan::Array::of(x), axis, plan::Array::of(Tensor::ofInts(indices))));
}

/// `inputs` are indices among all that the layer reads; empty for all.
Filters narrowedFilters(const Filters& old, const Ints& inputs, const Ints& outputs) {
  const int64_t each = old.width() / old.taps;
  const bool isDepthwise = old.groups > 1 && each == 1;
  Ints own = ops::indexRange(each);
  if (!isDepthwise && !inputs.empty())
    own.assign(inputs.begin(), inputs.begin() + std::ssize(inputs) / old.groups);
  Filters filters = old;
  filters.outputs = std::ssize(outputs);
  if (isDepthwise) filters.groups = std::ssize(inputs);
  filters.rows.clear();
  filters.bias.clear();
  for (const int64_t row : outputs) {
    filters.bias.push_back(old.bias[row]);
    for (const int64_t input : own)
      std::copy_n(&old.rows[(row * each + input) * old.taps], old.taps,
                  std::back_inserter(filters.rows));
  }
  const bool isTransposed = old.kind == LinearForm::ConvTranspose;
  filters.shape[0] = isTransposed ? std::ssize(own) * filters.groups : filters.outputs;
  filters.shape[1] = isTransposed ? filters.outputs / filters.groups : std::ssize(own);
  return filters;
}

class ChannelRemover {
 public:
  ChannelRemover(Model& model, const ChannelTies& ties, const std::vector<bool>& gone,
                 Lineage* lineage, const std::string& pass)
      : model_(model), graph_(model.graph), ties_(ties), lineage_(lineage), pass_(pass) {
    for (const auto& [value, channels] : ties.values) {
      Ints kept;
      for (int64_t i = 0; i < std::ssize(channels.ties); ++i) {
        if (!gone[channels.ties[i]]) kept.push_back(i);
      }
      if (kept.size() < channels.ties.size()) kept_[value] = std::move(kept);
    }
    // Once a layer's operands have changed, its operator's facts no longer fit together.
    for (GraphNode& layer : graph_.nodes()) {
      Step& step = steps_.emplace_back(Step{&layer});
      const auto changes = [&](const Value* value) { return kept_.contains(value); };
      step.changes = std::ranges::any_of(layer.inputs(), changes) ||
                     std::ranges::any_of(layer.outputs(), changes);
      step.operands.assign(layer.inputs().begin(), layer.inputs().end());
      if (step.changes) step.routes = ops::routesOf(layer);
    }
  }

  void run(const std::map<const Node*, Filters>& filters) {
    for (const Step& step : steps_) {
      GraphNode& layer = *step.layer;
      for (size_t i = 0; i < layer.outputs().size(); ++i) {
        if (kept_.contains(layer.output(i))) layer.result(i)->declared = nullptr;
      }
      const bool hasFilters =
          ops::linearFormOf(layer) && ties_.of(layer.output()) && Filters::canDescribe(layer);
      if (hasFilters && step.changes)
        narrowFilters(step, filters.contains(&layer) ? filters.at(&layer) : Filters::of(layer));
      else if (step.changes && !ops::has(&layer, OpDef::ShapeOnly))
        narrow(step);
      else
        inferNode(graph_, layer);
    }
    removeDeadCode(model_);
    makeNamesUnique(graph_);
  }

 private:
  struct Step {
    GraphNode* layer;
    bool changes = false;
    /// As they were.
    Values operands;
    AxisRoutes routes;
  };

  Ints keptOf(const Value* value) const {
    if (kept_.contains(value)) return kept_.at(value);
    return ties_.of(value) ? ops::indexRange(std::ssize(ties_.of(value)->ties)) : Ints();
  }

  /// `now` is the value itself, or what has replaced it.
  void noteChange(const Value* old, const Value& now) {
    if (lineage_ && kept_.contains(old))
      lineage_->select(now, Lineage::counterpartOf(old), kept_.at(old), ties_.of(old)->axis);
    else
      graph_.edit(now).counterpart = GraphValue::of(old)->counterpart;
  }

  void narrowFilters(const Step& step, const Filters& old) {
    GraphNode& layer = *step.layer;
    const bool isCut = kept_.contains(step.operands[0]);
    const Filters filters =
        narrowedFilters(old, isCut ? keptOf(step.operands[0]) : Ints(), keptOf(layer.output()));
    const std::optional<Tensors> operands = filters.operandsFor(layer);
    if (!operands) fail("{}: its weights leave the range of their type", layer.describe());
    if (filters.groups != old.groups) layer.mutableAttrs().set("group", filters.groups);
    replaceFilters(graph_, layer, *operands);
    layer.markRewrittenBy(pass_);
    noteChange(layer.output(), *layer.output());
  }

  void narrow(const Step& step) {
    GraphNode& layer = *step.layer;
    const Value* y = layer.output();
    const int64_t axis = ties_.of(y)->axis;
    const bool isView = ops::has(&layer, OpDef::View);
    if (!isView && cutsAlong(step.routes, axis)) return cutAnew(step, axis);
    const Ints kept = keptOf(y);
    OpCall call = callOf(layer);
    for (const AxisRoute& route : isView ? AxisRoutes() : step.routes) {
      if (route.resultAxis != axis || route.part || route.result > 0 ||
          !isComputable(layer.input(route.operand)))
        continue;
      const Tensor part = takenAlong(constantOf(layer.input(route.operand)), route.axis, kept);
      call.operands[route.operand] = {true, part.type(), part};
    }
    if (!fitParameters(layer, call, axis, std::ssize(ties_.of(y)->ties), std::ssize(kept))) {
      if (!isView) fail("{} cannot do with fewer channels", layer.describe());
      const Ints shape = shapeOperandFor(y->type(), axis, std::ssize(kept));
      return replace(layer, 0, add(layer, "Reshape", {layer.input(0), constant(layer, shape)}));
    }
    for (size_t i = 0; i < call.operands.size(); ++i) {
      const Tensor& own = call.operands[i].value;
      if (!own || own == layer.input(i)->constant()) continue;
      Graph::setOperand(layer, i, graph_.addWeight(layer.input(i)->name(), own));
    }
    inferNode(graph_, layer);
    for (const Value* result : layer.outputs()) noteChange(result, *result);
  }

  /// Each result becomes the channels that are left of its part, with what is left of its filler.
  void cutAnew(const Step& step, int64_t axis) {
    GraphNode& layer = *step.layer;
    const Ints read = keptOf(step.operands[0]);
    for (const AxisRoute& route : step.routes) {
      if (route.axis != axis) continue;
      const AxisRoute::Part& part = route.part.value();
      Ints taken;
      std::array<int64_t, 2> filled{};
      for (const int64_t at : keptOf(layer.output(route.result))) {
        if (at < part.to || at >= part.to + part.count)
          ++filled[at < part.to ? 0 : 1];
        else
          taken.push_back(std::ranges::lower_bound(read, part.from + (at - part.to) * part.step) -
                          read.begin());
      }
      const Value* x = layer.input(0);
      if (taken != ops::offsets(std::ssize(taken), 1, taken[0])) {
        x = add(layer, "Gather", {x, constant(layer, taken)}, {{"axis", axis}});
      } else if (taken.size() < read.size()) {
        x = add(
            layer, "Slice", {x},
            {{"axes", Ints{axis}}, {"starts", Ints{taken[0]}}, {"ends", Ints{taken.back() + 1}}});
      }
      if (filled[0] + filled[1] > 0 || x == layer.input(0)) {
        Ints pads(2 * x->type().rank());
        std::tie(pads[axis], pads[axis + x->type().rank()]) = std::pair(filled[0], filled[1]);
        const std::optional<size_t> filler = ops::fillerIndexOf(layer);
        x = filled[0] + filled[1] == 0
                ? add(layer, "Identity", {x})
                : add(layer, "Pad", {x, constant(layer, pads), layer.input(filler.value())});
      }
      replace(layer, route.result, x);
    }
  }

  const Value* constant(const Node& layer, const Ints& numbers) {
    return graph_.addWeight(layer.name() + ".sizes", Tensor::ofInts(numbers));
  }

  const Value* add(GraphNode& layer, const char* type, Values operands, Attrs attrs = {}) {
    while (!operands.back()) operands.pop_back();
    const Value* y = GraphBuilder(model_, graph_, &layer)
                         .add(type, layer.name(), std::move(operands), std::move(attrs));
    GraphNode& node = graph_.edit(*y->producer());
    node.origins = layer.origins;
    node.markRewrittenBy(pass_);
    return y;
  }

  void replace(GraphNode& layer, size_t result, const Value* now) {
    const Value* old = layer.output(result);
    graph_.edit(*now).rename(old->name());
    noteChange(old, *now);
    graph_.replaceUses(old, now);
  }

  Model& model_;
  Graph& graph_;
  const ChannelTies& ties_;
  Lineage* lineage_;
  const std::string& pass_;
  /// For each value that loses any: the indices of those that stay.
  std::unordered_map<const Value*, Ints> kept_;
  std::vector<Step> steps_;
};

}  // namespace

void removeChannels(Model& model, const ChannelTies& ties, const std::vector<bool>& gone,
                    const std::map<const Node*, Filters>& filters, Lineage* lineage,
                    const std::string& pass) {
  ChannelRemover(model, ties, gone, lineage, pass).run(filters);
}

}  // namespace ceras::analysis
