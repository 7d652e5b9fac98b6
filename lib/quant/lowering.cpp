#include "quant/lowering.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/graph_builder.hpp"
#include "ops/tflite_scaling.hpp"
#include "rewrite/lineage.hpp"

namespace ceras::quant {
namespace {

/// The part of `range` that a group's Relu or Clip leaves.
Range clamped(Range range, const std::optional<ops::Activation>& clamp) {
  if (!clamp) return range;
  const bool clips = clamp->kind == ops::Activation::Clip;
  const auto within = [&](double real) {
    return std::clamp(range.grid.integerOf(real), range.min, range.max);
  };
  const int64_t max = clips ? within(clamp->beta) : range.max;
  return {range.grid, std::min(within(clips ? clamp->alpha : 0), max), max};
}

void storeBounds(const Range& range, Attrs& attrs) {
  range.grid.store(attrs);
  attrs.set("min", range.min);
  attrs.set("max", range.max);
}

class Lowering {
 public:
  Lowering(Model& model, const Survey& survey, const Ranges& ranges, const Profiles& profiles,
           const Arithmetic& arithmetic, const std::string& pass)
      : model_(model),
        graph_(model.graph),
        survey_(survey),
        ranges_(ranges),
        profiles_(profiles),
        arithmetic_(arithmetic),
        pass_(pass) {}

  Lowered run() {
    for (const LayerGroup& group : survey_.groups) {
      group_ = &group;
      const Values results =
          withContext([&] { return group.first().describe(); }, [&] { return lower(group); });
      for (size_t i = 0; i < results.size(); ++i) offer(group.outputs[i], results[i]);
    }
    for (const auto& [old, real] : exits_) handOver(*old, *real);
    removeDeadCode(model_);
    makeNamesUnique(graph_);
    Lowered lowered{std::move(open_)};
    for (const GraphNode& node : graph_.nodes()) {
      if (harms_.contains(&node)) lowered.harms[node.name()] = harms_[&node];
    }
    return lowered;
  }

 private:
  GraphBuilder builder() const { return {model_, graph_, &graph_.edit(group_->first())}; }

  /// A layer that stands for the group, and whose result means what `meant` does.
  GraphValue* add(std::string_view type, const std::string& name, Values operands, Attrs attrs,
                  const Value* meant) {
    GraphValue* y = builder().add(type, name, std::move(operands), std::move(attrs));
    credit(graph_.edit(*y->producer()));
    y->counterpart = {Lineage::counterpartOf(meant)};
    const Node& layer = *y->producer();
    if (layer.attrs().has("scale") && profiles_.contains(meant))
      harms_[&layer] = harmOf(profiles_.at(meant), Grid::of(layer.attrs()));
    return y;
  }

  void credit(GraphNode& node) const {
    for (const GraphNode* layer : group_->layers) {
      node.origins.insert(layer->origins.begin(), layer->origins.end());
      if (layer->origins.empty()) node.origins.insert(layer->name());
    }
    node.rewrittenBy = pass_;
  }

  Attrs attrsFor(const std::vector<Grid>& inputs, const Range& output, Attrs attrs = {}) const {
    Grid::storeInputs(inputs, attrs);
    storeBounds(output, attrs);
    attrs.set("rounding", ops::roundingNames()[static_cast<size_t>(arithmetic_.rounding)]);
    return attrs;
  }

  void setMultipliers(Attrs& attrs, std::vector<double> realSteps) const {
    for (double& step : realSteps) step /= attrs.real("scale");
    Ints values;
    for (const Multiplier& multiplier : arithmetic_.multipliersFor(realSteps)) {
      values.push_back(multiplier.value);
      attrs.set("shifts", Ints{multiplier.shift});
    }
    attrs.set("multipliers", values);
  }

  /// The float value `x` as integers in `range`.
  const Value* operandIn(const Value* x, const Range& range) {
    auto& known = versions_[x];
    for (const auto& [own, value] : known) {
      if (own == range) return value;
    }
    const Value* result = nullptr;
    if (isComputable(x)) {
      result = builder().constant(range.grid.integersOf(constantOf(x)), x->name());
    } else if (lowered_.contains(x)) {
      Attrs attrs = attrsFor({known[0].first.grid}, range);
      setMultipliers(attrs, {known[0].first.grid.scale});
      result = add("IntRescale", x->name() + ".rescaled", {known[0].second}, attrs, x);
    } else {
      Attrs attrs;
      storeBounds(range, attrs);
      const Value* source = x->producer() && isEntry(x) ? x->producer()->input(0) : x;
      result = add("Quantize", x->name() + ".quantized", {source}, attrs, x);
    }
    return known.emplace_back(range, result).second;
  }

  const Value* operand(const Value* x) { return operandIn(x, ranges_.at(x)); }
  const Grid& gridOf(const Value* x) const { return ranges_.at(x).grid; }

  Values lower(const LayerGroup& group) {
    const Range& range = ranges_.at(group.outputs[0]);
    if (group.kind == LayerGroup::Alias) return {operandIn(group.inputs[0], range)};
    if (group.kind == LayerGroup::Move) return lowerMove(group);
    if (group.kind == LayerGroup::Table) return {lowerTable(group)};
    if (group.kind == LayerGroup::Product) return {lowerProduct(group)};
    std::vector<Range> inputs;
    for (const Value* x : group.inputs) inputs.push_back(ranges_.at(x));
    if (group.kind == LayerGroup::Add) alignTerms(inputs);
    if (group.kind == LayerGroup::Average && arithmetic_.isTflite())
      return {lowerPlainAverage(group)};
    Values operands;
    std::vector<Grid> grids;
    for (const Range& input : inputs) {
      operands.push_back(operandIn(group.inputs[operands.size()], input));
      grids.push_back(input.grid);
    }
    Attrs attrs = attrsFor(grids, clamped(range, group.function),
                           group.kind == LayerGroup::Average ? group.first().attrs() : Attrs());
    setMultipliers(attrs, stepsOf(group, grids));
    if (arithmetic_.isTflite() && group.kind == LayerGroup::Add)
      ops::tflite::scaleAdd(ops::signOf(group.first(), 1) < 0, attrs);
    if (arithmetic_.isTflite() && group.kind == LayerGroup::Mean)
      ops::tflite::scaleMean(std::llround(grids[0].scale / stepsOf(group, grids)[0]), attrs);
    if (group.function) ops::setFunction(attrs, *group.function);
    static const std::map<LayerGroup::Kind, const char*> types{
        {LayerGroup::Add, "IntAdd"},
        {LayerGroup::Mul, "IntMul"},
        {LayerGroup::Mean, "IntMean"},
        {LayerGroup::Average, "IntAveragePool"},
        {LayerGroup::Clamp, "IntRescale"}};
    return {add(types.at(group.kind), group.first().name(), operands, attrs, group.outputs[0])};
  }

  /// TFLite's averages keep their input's grid.
  const Value* lowerPlainAverage(const LayerGroup& group) {
    const GraphNode& old = group.first();
    const Grid& grid = gridOf(group.inputs[0]);
    const Value* x = operand(group.inputs[0]);
    Attrs attrs = attrsFor({grid}, Range::all(grid), old.attrs());
    const Ints& pads = old.attrs().has("pads") ? old.attrs().ints("pads") : Ints();
    // Padding that counts has to add nothing.
    const bool countsPadding =
        old.attrs().integer("count_include_pad") != 0 &&
        (!ops::allEqual(pads, 0) || old.attrs().text("auto_pad").starts_with("SAME"));
    ops::tflite::scaleAverage(product(old.attrs().ints("kernel_shape")), !dividesEvenly(old),
                              countsPadding ? grid.zero : 0, attrs);
    x = add("IntAveragePool", old.name(), {x}, attrs, old.output());
    const Range range = clamped(ranges_.at(group.outputs[0]), group.function);
    if (range == Range::all(grid)) return x;
    attrs = attrsFor({grid}, range);
    setMultipliers(attrs, {grid.scale});
    if (group.function) ops::setFunction(attrs, *group.function);
    return add("IntRescale", old.name() + ".rescaled", {x}, attrs, group.outputs[0]);
  }

  /// A term that is too fine for the smallest multiplier is made coarser first.
  void alignTerms(std::vector<Range>& terms) const {
    const float finest = std::ldexp(std::max(terms[0].grid.scale, terms[1].grid.scale),
                                    2 - static_cast<int>(arithmetic_.multiplierBits));
    for (Range& term : terms) {
      if (term.grid.scale < finest) term = Range::all({finest, term.grid.zero, term.grid.bits});
    }
  }

  /// What one unit of each term is worth.
  static std::vector<double> stepsOf(const LayerGroup& group, const std::vector<Grid>& in) {
    const GraphNode& node = group.first();
    const double step = in[0].scale;
    if (group.kind == LayerGroup::Add) return {step, ops::signOf(node, 1) * in[1].scale};
    if (group.kind == LayerGroup::Mul) return {step * in[1].scale};
    if (group.kind == LayerGroup::Clamp) return {step};
    const Shape shape = node.input(0)->type().shape.value_or(Shape());
    if (group.kind == LayerGroup::Mean)
      return {step / static_cast<double>(ops::dimProduct(std::span(shape).subspan(2)).value())};
    const int64_t taps = product(node.attrs().ints("kernel_shape"));
    std::vector<double> steps;
    for (int64_t count = dividesEvenly(node) ? taps : 1; count <= taps; ++count)
      steps.push_back(step / static_cast<double>(count));
    return steps;
  }

  Values lowerMove(const LayerGroup& group) {
    const GraphNode& old = group.first();
    const Range& range = ranges_.at(group.outputs[0]);
    Values operands(old.inputs().begin(), old.inputs().end());
    for (size_t i = 0; i < group.inputs.size(); ++i) operands[i] = operandIn(operands[i], range);
    if (const auto filler = ops::fillerIndexOf(old)) {
      operands.resize(std::max(operands.size(), *filler + 1));
      operands[*filler] =
          builder().constant(range.grid.integersOf(fillerOf(old)), old.name() + ".value");
    }
    GraphNode& node = graph_.addCopyOf(old, &graph_.edit(old));
    Graph::connect(node, operands);
    inferNode(graph_, node);
    credit(node);
    for (size_t i = 0; i < group.outputs.size(); ++i)
      node.result(i)->counterpart = old.result(i)->counterpart;
    return {node.outputs().begin(), node.outputs().end()};
  }

  const Value* lowerTable(const LayerGroup& group) {
    const Range& out = ranges_.at(group.outputs[0]);
    Range in = ranges_.at(group.inputs[0]);
    if (in.grid.bits > arithmetic_.tableBits && in.grid.bits <= arithmetic_.activationBits) {
      const int64_t dropped = in.grid.bits - arithmetic_.tableBits;
      in = Range::all({std::ldexp(in.grid.scale, static_cast<int>(dropped)),
                       in.grid.zero >> dropped, arithmetic_.tableBits});
    }
    std::vector<float> points;
    for (int64_t q = in.grid.lowest(); q <= in.grid.highest(); ++q)
      points.push_back(static_cast<float>(in.grid.realOf(q)));
    Ints entries;
    for (const float y : survey_.curves.at(group.outputs[0]).at(points, true))
      entries.push_back(std::clamp(out.grid.integerOf(y), out.min, out.max));
    Attrs attrs;
    Grid::storeInputs({in.grid}, attrs);
    out.grid.store(attrs);
    const auto last =
        std::find_if(group.layers.rbegin(), group.layers.rend(),
                     [](const Node* layer) { return !ops::has(layer, OpDef::Alias); });
    if (group.function) {
      ops::setFunction(attrs, *group.function);
    } else if (group.layers.size() == 1) {
      attrs.set("function", (*last)->type());
    }
    const std::string& name = (*last)->name();
    const Value* x = operandIn(group.inputs[0], in);
    return add(
        "IntTable", name,
        {x, builder().constant(Tensor::ofInts(entries).as(out.grid.dtype()), name + ".table")},
        attrs, group.outputs[0]);
  }

  const Value* lowerProduct(const LayerGroup& group) {
    const GraphNode& old = group.first();
    OpenLayer open{nullptr, analysis::Filters::withBias(group.layers),
                   Lineage::counterpartOf(group.linear), gridOf(group.inputs[0]),
                   clamped(ranges_.at(group.outputs[0]), group.function)};
    if (profiles_.contains(group.outputs[0])) open.profile = profiles_.at(group.outputs[0]);
    const bool dense = open.filters.kind == LinearForm::Dense;
    Attrs attrs = attrsFor({open.input}, open.output, dense ? Attrs() : old.attrs());
    attrs.set("weight_bits", arithmetic_.weightBits.back());
    attrs.set("accumulator_bits", arithmetic_.accumulatorBits);
    if (group.function) ops::setFunction(attrs, *group.function);
    const auto zeros = [&](const Ints& shape, const std::string& name) {
      return builder().constant(ops::broadcastTo(Tensor::scalar(DType::Int8, 0), shape), name);
    };
    const Value* y =
        add(std::array{"IntConv", "IntConvTranspose", "IntDense"}.at(open.filters.kind), old.name(),
            {operand(group.inputs[0]), zeros(open.filters.shape, old.name() + ".weight"),
             zeros({open.filters.outputs}, old.name() + ".bias"),
             zeros({1}, old.name() + ".multipliers"), zeros({1}, old.name() + ".shifts")},
            attrs, group.outputs[0]);
    open.layer = &GraphNode::of(*y->producer());
    open_.push_back(std::move(open));
    return y;
  }

  /// Makes the integers of a group's result known, and their floats in case anything needs them.
  void offer(const Value* old, const Value* integers) {
    const Range& range = ranges_.at(group_->outputs[0]);
    versions_[old] = {{range, integers}};
    lowered_.insert(old);
    if (group_->kind != LayerGroup::Alias)
      graph_.edit(*integers).rename(old->name() + (old->isGraphOutput() ? ".quantized" : ""));
    Attrs attrs;
    Grid::storeInputs({range.grid}, attrs);
    if (old->type().dtype != DType::Float32) attrs.set("to", nameOf(old->type().dtype));
    exits_.emplace_back(old, add("Dequantize", old->name() + ".float", {integers}, attrs, old));
  }

  void handOver(const Value& old, GraphValue& real) {
    for (const Use& use : std::vector(old.uses())) {
      if (use.node && use.node->op() && use.node->op()->has(OpDef::ShapeOnly))
        Graph::setOperand(graph_.edit(*use.node), 0, real.producer()->input(0));
    }
    if (old.isGraphOutput()) real.rename(old.name());
    graph_.replaceUses(&old, &real);
  }

  Model& model_;
  Graph& graph_;
  const Survey& survey_;
  const Ranges& ranges_;
  const Profiles& profiles_;
  const Arithmetic& arithmetic_;
  const std::string& pass_;
  const LayerGroup* group_ = nullptr;
  /// For each float value, the integers that stand for it. Those that a group gives come first.
  std::map<const Value*, std::vector<std::pair<Range, const Value*>>> versions_;
  std::set<const Value*> lowered_;
  std::vector<std::pair<const Value*, GraphValue*>> exits_;
  std::vector<OpenLayer> open_;
  std::unordered_map<const Node*, double> harms_;
};

}  // namespace

Lowered lowerToIntegers(Model& model, const Survey& survey, const Ranges& ranges,
                        const Profiles& profiles, const Arithmetic& arithmetic,
                        const std::string& pass) {
  return Lowering(model, survey, ranges, profiles, arithmetic, pass).run();
}

void fillIn(Graph& graph, const OpenLayer& open, const Tensors& operands, int64_t bits) {
  graph.edit(*open.layer).mutableAttrs().set("weight_bits", bits);
  analysis::replaceOperands(graph, *open.layer, operands);
}

}  // namespace ceras::quant
