#include "analysis/reorder.hpp"

#include <algorithm>

#include "analysis/channels.hpp"
#include "analysis/curves.hpp"
#include "analysis/filters.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras::analysis {
namespace {

int64_t channelCountOf(const Value* value) { return value->type().dim(1).value(); }

}  // namespace

std::optional<ChannelOrder> ChannelOrder::of(const Model& model, const Value* seed) {
  ChannelOrder order(model, channelCountOf(seed));
  if (!order.reach(seed, {})) return std::nullopt;
  while (!order.pending_.empty()) {
    const auto [value, place] = order.pending_.back();
    order.pending_.pop_back();
    if (!order.cross(*value->producer(), value, place)) return std::nullopt;
    for (const Use& use : value->uses()) {
      if (!ops::has(use.node, OpDef::ShapeOnly) && !order.cross(*use.node, value, place))
        return std::nullopt;
    }
  }
  return order;
}

bool ChannelOrder::reach(const Value* value, Place place) {
  if (!value->producer() || isComputable(value) || value->isGraphOutput() ||
      GraphValue::of(value)->annotated || channelCountOf(value) < 1)
    return false;
  std::set<Place>& places = places_[value];
  if (places.contains(place)) return true;
  const auto overlaps = [&](const Place& other) {
    return other.first < place.first + count_ * place.repeat &&
           place.first < other.first + count_ * other.repeat;
  };
  if (std::ranges::any_of(places, overlaps)) return false;
  if (places.empty()) values_.push_back(value);
  places.insert(place);
  pending_.emplace_back(value, place);
  return true;
}

bool ChannelOrder::treatsChannelsAlike(const Node& layer) const {
  const auto isByChannel = [&](const AxisRoute& route) {
    const Value* x = layer.input(route.operand);
    return route.resultAxis == 1 && !x->type().dim(route.axis).is(1) &&
           (route.axis != 1 || ops::roleOf(layer, route.operand) != OperandSpec::Data);
  };
  return (isPointwise(*model_, GraphNode::of(layer)) || ops::holds(layer, OpDef::Homogeneous) ||
          ops::movedOperands(layer) > 0) &&
         layer.op() && std::ranges::none_of(ops::routesOf(layer), isByChannel);
}

bool ChannelOrder::cross(const Node& layer, const Value* value, Place place) {
  if (std::ranges::count(layers_, &layer) == 0) layers_.push_back(&layer);
  if (Filters::canDescribe(layer)) {
    const LinearLayer linear = LinearLayer::of(&layer).value();
    const Value* x = layer.input(0);
    const Value* y = layer.output();
    if (linear.isDense() || linear.groups == 1) return !linear.isDense() || x->type().rank() == 2;
    return linear.groups == channelCountOf(x) && linear.groups == channelCountOf(y) &&
           reach(x, place) && reach(y, place);
  }
  if (!treatsChannelsAlike(layer)) return false;
  const int64_t end = place.first + count_ * place.repeat;
  int64_t covered = 0;
  for (const ChannelLink& link : channelLinksOf(layer)) {
    const Value* x = layer.input(link.operand);
    const bool forward = x == value;
    const int64_t first = forward ? link.from : link.to;
    const int64_t last = first + link.count * (forward ? 1 : link.repeat);
    if (!forward && link.result != value) continue;
    if (link.step != 1) return false;
    ++covered;
    if (last <= place.first || first >= end) continue;
    const int64_t offset = place.first - first;
    if (offset < 0 || last < end) return false;
    if (forward ? !reach(link.result, {link.to + offset * link.repeat, place.repeat * link.repeat})
                : offset % link.repeat != 0 || place.repeat % link.repeat != 0 ||
                      !reach(x, {link.from + offset / link.repeat, place.repeat / link.repeat}))
      return false;
  }
  // An operand that has no link may be mixed in any way, unless one channel serves for all.
  const auto isLinked = [&](size_t i) {
    const Value* x = layer.input(i);
    return !x || ops::roleOf(layer, i) != OperandSpec::Data ||
           std::ranges::count(channelLinksOf(layer), i, &ChannelLink::operand) > 0 ||
           (x != value && x->type().rank() >= 0 &&
            (x->type().rank() + 1 < value->type().rank() ||
             x->type().dim(x->type().rank() - value->type().rank() + 1).is(1)));
  };
  return covered > 0 && std::ranges::all_of(ops::indexRange(std::ssize(layer.inputs())), isLinked);
}

Ints ChannelOrder::orderOf(const Value* value, const Ints& order) const {
  if (!places_.contains(value)) return {};
  Ints own = ops::indexRange(channelCountOf(value));
  for (const auto [first, repeat] : places_.at(value)) {
    for (int64_t i = 0; i < count_ * repeat; ++i)
      own[first + i] = first + order[i / repeat] * repeat + i % repeat;
  }
  return own;
}

Tensors ChannelOrder::constantsOf(const Node& layer, const Ints& order) const {
  if (!Filters::canDescribe(layer)) return {};
  const Filters old = Filters::of(layer);
  const Ints in = old.groups == 1 ? orderOf(layer.input(0), order) : Ints();
  const Ints out = orderOf(layer.output(), order);
  Filters filters = old;
  const int64_t inputs = old.width() / old.taps;
  for (int64_t row = 0; row < old.outputs; ++row) {
    const int64_t from = out.empty() ? row : out[row];
    filters.bias[row] = old.bias[from];
    for (int64_t i = 0; i < inputs; ++i) {
      std::copy_n(&old.rows[(from * inputs + (in.empty() ? i : in[i])) * old.taps], old.taps,
                  &filters.rows[(row * inputs + i) * old.taps]);
    }
  }
  const std::optional<Tensors> operands = filters.operandsFor(layer);
  if (!operands) fail("{}: its weights hold NaN or an infinity", GraphNode::of(layer).describe());
  return *operands;
}

Patch ChannelOrder::proofFor(const Node& layer, const Ints& order) const {
  Patch patch;
  const auto gathered = [&](Patch::Ref x, const Ints& own) {
    return own.empty() ? x
                       : patch.add("Gather", {x, patch.constant(Tensor::ofInts(own))},
                                   {{"axis", int64_t{1}}});
  };
  Patch::Refs operands;
  for (const Value* x : layer.inputs()) operands.push_back(gathered(x, orderOf(x, order)));
  const Patch::Refs results = addWithConstants(patch, layer, operands, constantsOf(layer, order));
  Ints inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
  for (size_t i = 0; i < results.size(); ++i)
    patch.replace(layer.output(i), gathered(results[i], orderOf(layer.output(i), inverse)));
  return patch;
}

void ChannelOrder::apply(Rewriter& rewriter, const Ints& order, const Edit& edit) const {
  const auto prove = [&](Graph& graph, const Edit::Prover& prover) {
    for (const Node* layer : layers_) prover(graph, graph.edit(*layer), proofFor(*layer, order));
    graph.compact();
  };
  rewriter.edit(model_->graph, edit, prove, [&](Graph& graph) {
    for (const Node* layer : layers_) {
      const Tensors constants = constantsOf(*layer, order);
      if (constants.empty()) continue;
      replaceFilters(graph, *layer, constants);
      graph.edit(*layer).markRewrittenBy(edit.pass);
    }
    for (const Value* value : rewriter.lineage() ? values_ : Values())
      rewriter.lineage()->select(*value, Lineage::counterpartOf(value), orderOf(value, order));
  });
}

}  // namespace ceras::analysis
