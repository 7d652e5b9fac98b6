#include "analysis/scales.hpp"

#include <algorithm>

#include "analysis/filters.hpp"
#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "support/disjoint_sets.hpp"

namespace ceras::analysis {
namespace {

/// 0 for a value that has no channels to scale.
int64_t channelsOf(const Value* value) {
  constexpr int64_t kMost = int64_t{1} << 18U;
  const TensorType& type = value->type();
  return isFloat(type.dtype) && type.dtype != DType::Float64 && type.dim(1).value() <= kMost
             ? type.dim(1).value()
             : 0;
}

/// Empty if a factor does not pass.
ChannelLinks passagesOf(const Node& node, Carrier side) {
  ChannelLinks links = scaleLinksOf(node, side);
  const auto isScalable = [&](const ChannelLink& link) {
    return channelsOf(node.input(link.operand)) > 0 && channelsOf(link.result) > 0;
  };
  return std::ranges::all_of(links, isScalable) ? links : ChannelLinks();
}

/// The operand that a layer takes a factor off, if its constants can do that.
std::optional<size_t> absorbedOperand(const Node& node) {
  if (const auto scaler = Scaler::of(node)) return scaler->index;
  const bool absorbs = Filters::canDescribe(node) &&
                       (node.input(1)->type().rank() > 2 || node.input(0)->type().rank() == 2);
  return absorbs ? std::optional<size_t>(0) : std::nullopt;
}

/// One number, or one for each channel of `value`, in a shape that broadcasts so.
Tensor byChannel(const std::vector<double>& numbers, const Value& value) {
  Ints shape(numbers.size() == 1 ? 0 : value.type().rank() - 1, 1);
  if (!shape.empty()) shape[0] = std::ssize(numbers);
  return Tensor::of(shape, numbers);
}

}  // namespace

std::optional<Scaler> Scaler::of(const Node& node) {
  if (!node.op() || !node.op()->affine || node.op()->has(OpDef::Sums)) return std::nullopt;
  const size_t index = node.op()->has(OpDef::Commutative) && isComputable(node.input(0)) ? 1 : 0;
  const Value* x = node.input(index);
  const Value* constant = node.input(1 - index);
  const int64_t channels = channelsOf(x);
  if (channels == 0 || isComputable(x) || !isComputable(constant) ||
      GraphValue::of(constant)->annotated || !sameShape(x->type(), node.output()->type()))
    return std::nullopt;
  const TensorType& type = constant->type();
  const int64_t size = product(type.dims());
  if (size != 1 && (size != channels || !type.dim(type.rank() - x->type().rank() + 1).is(size)))
    return std::nullopt;
  const Tensor numbers = constantOf(constant);
  if (!numbers) return std::nullopt;
  Scaler scaler{index, ops::broadcastTo(numbers.reshaped({size}), {channels}).values<double>()};
  for (double& factor : scaler.factors) {
    if (!(factor > 0x1p-64 && factor < 0x1p64)) return std::nullopt;
    factor = node.op()->affine(index, factor).value().scale;
  }
  return scaler;
}

class ChannelGroups::Flood {
 public:
  Flood(ChannelGroups& result, const std::vector<Curve>& curves, Carrier side)
      : result_(result), side_(side) {
    for (const Curve& curve : curves) curveAt_[curve.input] = curveAt_[curve.output] = &curve;
  }

  void run(const Values& seeds) {
    for (const Value* seed : seeds) {
      if (channelsOf(seed) > 0) firstOf(seed);
    }
    for (size_t next = 0; next < result_.values_.size();) visit(result_.values_[next++]);
    std::unordered_map<size_t, size_t> numbers;
    for (size_t channel = 0; channel < ties_.size(); ++channel)
      result_.classes_.push_back(
          numbers.emplace(ties_.rootOf(channel), numbers.size()).first->second);
    result_.pinned_.resize(numbers.size());
    for (const Value* value : pinned_) {
      for (const size_t index : result_.of(value)) result_.pinned_[index] = true;
    }
  }

 private:
  size_t firstOf(const Value* value) {
    const auto [entry, isNew] = result_.firsts_.emplace(value, ties_.size());
    if (isNew) {
      result_.values_.push_back(value);
      ties_.add(channelsOf(value));
    }
    return entry->second;
  }

  void tie(const Value* x, const ChannelLink& passage) {
    const size_t from = firstOf(x) + passage.from;
    const size_t to = firstOf(passage.result) + passage.to;
    for (int64_t i = 0; i < passage.count * passage.repeat; ++i)
      ties_.join(to + i, from + i / passage.repeat * passage.step);
  }

  /// The operands that a layer carries a factor from, or takes one off. With any, its results can
  /// have one too.
  const std::set<size_t>& meet(const Node& node) {
    const auto [entry, isNew] = operandsOf_.try_emplace(&node);
    if (!isNew) return entry->second;
    if (const auto operand = absorbedOperand(node)) {
      result_.borders_.push_back(&node);
      return entry->second = {*operand};
    }
    for (const ChannelLink& passage : passagesOf(node, side_)) {
      tie(node.input(passage.operand), passage);
      entry->second.insert(passage.operand);
    }
    if (!entry->second.empty()) result_.carriers_.push_back(&node);
    return entry->second;
  }

  void visit(const Value* value) {
    const Curve* curve = curveAt_.contains(value) ? curveAt_[value] : nullptr;
    if (curve) tie(curve->input, {{channelsOf(value)}, 0, curve->output});
    bool free = !GraphValue::of(value)->annotated && value->producer() && !isComputable(value);
    if (free && !(curve && curve->output == value)) free = !meet(*value->producer()).empty();
    for (size_t i = 0; i < value->uses().size() && !(curve && curve->input == value); ++i) {
      const auto [reader, operand] = value->uses()[i];
      const bool onlyMeasures = reader && reader->op() && reader->op()->has(OpDef::ShapeOnly);
      free = reader && (onlyMeasures || meet(*reader).contains(operand)) && free;
    }
    if (!free) pinned_.push_back(value);
  }

  ChannelGroups& result_;
  Carrier side_;
  std::unordered_map<const Value*, const Curve*> curveAt_;
  std::unordered_map<const Node*, std::set<size_t>> operandsOf_;
  DisjointSets ties_;
  Values pinned_;
};

ChannelGroups::ChannelGroups(const Values& seeds, const std::vector<Curve>& curves, Carrier side) {
  Flood(*this, curves, side).run(seeds);
}

bool ChannelGroups::isFree(const Value* value) const {
  return !of(value).empty() &&
         std::ranges::none_of(of(value), [&](size_t i) { return pinned_[i]; });
}

std::span<const size_t> ChannelGroups::of(const Value* value) const {
  const auto first = firsts_.find(value);
  if (first == firsts_.end()) return {};
  return std::span(classes_).subspan(first->second, channelsOf(value));
}

std::vector<double> ChannelGroups::factorsOf(const Value* value,
                                             const std::vector<double>& factors) const {
  std::vector<double> own;
  for (const size_t index : of(value)) own.push_back(factors[index]);
  if (std::count(own.begin(), own.end(), 1) == std::ssize(own)) own.clear();
  return own;
}

bool ChannelGroups::touches(const Node& layer, const std::vector<double>& factors) const {
  const auto isScaled = [&](const Value* value) { return !factorsOf(value, factors).empty(); };
  return std::ranges::any_of(layer.inputs(), isScaled) ||
         std::ranges::any_of(layer.outputs(), isScaled);
}

std::optional<Tensors> ChannelGroups::constantsOf(const Node& layer,
                                                  const std::vector<double>& factors) const {
  const auto at = [](const std::vector<double>& own, int64_t c) {
    return own.empty() ? 1 : own[c];
  };
  auto scaler = Scaler::of(layer);
  const std::vector<double> in = factorsOf(layer.input(scaler ? scaler->index : 0), factors);
  const std::vector<double> out = factorsOf(layer.output(), factors);
  if (scaler) {
    std::vector<double>& own = scaler->factors;
    for (int64_t c = 0; c < std::ssize(own); ++c) {
      own[c] *= at(out, c) / at(in, c);
      own[c] = layer.op()->affine(scaler->index, own[c]).value().scale;  // Its own inverse.
    }
    if (std::count(own.begin(), own.end(), own[0]) == std::ssize(own)) own.resize(1);
    const Tensor constant = narrowed(byChannel(own, *layer.output()), layer.output()->type().dtype);
    return constant ? std::optional(Tensors{constant}) : std::nullopt;
  }
  Filters filters = Filters::of(layer);
  const int64_t width = filters.width();
  for (int64_t row = 0; row < filters.outputs; ++row) {
    filters.bias[row] *= at(out, row);
    for (int64_t column = 0; column < width; ++column) {
      float& w = filters.rows[row * width + column];
      w = static_cast<float>(w * at(out, row) / at(in, filters.inputOf(row, column)));
    }
  }
  return filters.operandsFor(layer);
}

void ChannelGroups::prove(Graph& graph, const std::vector<double>& factors,
                          const Edit::Prover& prover) const {
  const auto show = [&](const Node& layer, const Tensors& constants) {
    Patch patch;
    const auto apply = [&](const char* op, Patch::Ref x, const Value* like) {
      const std::vector<double> own = factorsOf(like, factors);
      if (own.empty()) return x;
      return patch.add(op, {x, patch.constant(byChannel(own, *like).as(like->type().dtype))});
    };
    Patch::Refs operands;
    for (const Value* x : layer.inputs()) operands.push_back(apply("Mul", x, x));
    const auto scaler = Scaler::of(layer);
    const Patch::Refs results =
        addWithConstants(patch, layer, operands, constants, scaler ? 1 - scaler->index : 1);
    for (size_t i = 0; i < results.size(); ++i)
      patch.replace(layer.output(i), apply("Div", results[i], layer.output(i)));
    prover(graph, graph.edit(layer), std::move(patch));
  };
  for (const Node* layer : carriers_) {
    if (touches(*layer, factors)) show(*layer, {});
  }
  for (const Node* layer : borders_) {
    const auto constants = touches(*layer, factors) ? constantsOf(*layer, factors) : std::nullopt;
    if (constants) show(*layer, *constants);
  }
  graph.compact();
}

bool ChannelGroups::multiply(Graph& graph, const std::vector<double>& factors,
                             const std::string& pass, Lineage* lineage) const {
  std::vector<std::pair<const Node*, Tensors>> changes;
  for (const Node* layer : borders_) {
    if (!touches(*layer, factors)) continue;
    std::optional<Tensors> constants = constantsOf(*layer, factors);
    if (!constants) return false;
    changes.emplace_back(layer, std::move(*constants));
  }
  for (const auto& [layer, operands] : changes) {
    const auto scaler = Scaler::of(*layer);
    scaler ? replaceOperands(graph, *layer, operands, 1 - scaler->index)
           : replaceFilters(graph, *layer, operands);
    graph.edit(*layer).markRewrittenBy(pass);
  }
  for (const Value* value : values_) {
    if (lineage) lineage->restate(*value, factorsOf(value, factors), {});
  }
  return true;
}

bool ChannelGroups::rescale(Rewriter& rewriter, const Graph& graph,
                            const std::vector<double>& factors, const Edit& edit) const {
  bool done = false;
  rewriter.edit(
      graph, edit, [&](Graph& own, const Edit::Prover& prover) { prove(own, factors, prover); },
      [&](Graph& own) { done = multiply(own, factors, edit.pass, rewriter.lineage()); });
  return done;
}

}  // namespace ceras::analysis
