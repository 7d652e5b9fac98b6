#include "analysis/channel_ties.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/resizing.hpp"
#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "support/disjoint_sets.hpp"

namespace ceras::analysis {
namespace {

using Channels = ChannelTies::Channels;

/// Whether sizes only ever say how data is to be moved, and so may change with it.
bool onlyShapesData(const Value& sizes) {
  return std::ranges::all_of(sizes.uses(), [&](const Use& use) {
    if (!use.node || !use.node->op() || use.node->outputs().empty()) return false;
    if (use.node->output()->type().dtype == DType::Int64)
      return onlyShapesData(*use.node->output());
    return use.node->input(0) != &sizes && ops::holds(*use.node, OpDef::Homogeneous);
  });
}

/// The axis of a view's result that has all of `axis` in it, and the channel at each of its
/// indices.
std::optional<Channels> viewed(const Channels& x, const TensorType& from, const TensorType& to) {
  const auto after = [](const TensorType& type, int64_t axis) {
    return ops::dimProduct(std::span(*type.shape).subspan(axis + 1)).value();
  };
  const auto count = std::ssize(x.ties);
  const int64_t inner = after(from, x.axis);
  for (int64_t axis = to.rank() - 1; axis > 0 && inner > 0; --axis) {
    const int64_t step = after(to, axis);
    const int64_t size = to.dim(axis).value();
    if (step < 1 || size < 1 || inner % step != 0 || step * size % (inner * count) != 0) continue;
    Channels y{axis};
    for (int64_t i = 0; i < size; ++i) y.ties.push_back(x.ties[i * step / inner % count]);
    return y;
  }
  return std::nullopt;
}

class Tier {
 public:
  Tier(const Model& model, ChannelTies& ties) : ties_(ties) {
    const auto outOfReach = valuesOutOfReach(model.graph);
    for (const GraphNode& layer : model.graph.nodes()) {
      const bool hasFilters = Filters::canDescribe(layer) && !outOfReach.contains(layer.output());
      if (hasFilters) {
        throughFilters(layer);
      } else if (std::ranges::any_of(layer.reads(), [&](const Value* x) { return ties_.of(x); })) {
        if (const char* obstacle = through(layer)) {
          for (const Value* x : layer.reads())
            keep(x, fmt::format("{} {}", layer.describe(), obstacle));
        }
      }
      for (const Value* y : layer.outputs()) {
        if (y->isGraphOutput()) keep(y, fmt::format("they reach the output '{}'", y->name()));
        if (GraphValue::of(y)->annotated) keep(y, "a quantization annotation names them");
      }
    }
    number();
  }

 private:
  Ints fresh(int64_t count) {
    Ints ties = ops::offsets(count, 1, static_cast<int64_t>(sets_.size()));
    sets_.add(count);
    return ties;
  }

  void keep(const Value* value, const std::string& reason) {
    if (const Channels* channels = ties_.of(value)) kept_.emplace_back(channels->ties, reason);
  }

  /// Each group has to keep as many as the others.
  void tieAcrossGroups(const Ints& ties, int64_t groups) {
    const size_t each = ties.size() / groups;
    for (size_t i = each; i < ties.size(); ++i) sets_.join(ties[i], ties[i % each]);
  }

  void throughFilters(const GraphNode& layer) {
    const LinearLayer linear = LinearLayer::of(&layer).value();
    const Value* x = layer.input(0);
    const TensorType& y = layer.output()->type();
    const int64_t axis = linear.isDense() ? y.rank() - 1 : 1;
    const Channels* read = ties_.of(x);
    if (read && (read->axis != axis || y.rank() < 2)) {
      keep(x, layer.describe() + " reads them along another axis");
      read = nullptr;
    }
    const int64_t outputs = y.dim(axis).value();
    if (y.rank() < 2 || outputs < 1) return;
    Ints ties;
    if (linear.groups > 1 && x->type().dim(1).is(linear.groups)) {
      if (!read) return;
      for (int64_t i = 0; i < outputs; ++i)
        ties.push_back(read->ties[i / (outputs / linear.groups)]);
    } else {
      if (read) tieAcrossGroups(read->ties, linear.groups);
      tieAcrossGroups(ties = fresh(outputs), linear.groups);
    }
    ties_.values[layer.output()] = {axis, std::move(ties)};
    ties_.layers.push_back(&layer);
  }

  /// Returns what keeps the channels that it reads, or null.
  const char* through(const GraphNode& layer) {
    constexpr const char* kNeedsAll = "needs all of them";
    if (!layer.op() || layer.body || !layer.subgraphs.empty() || layer.outputs().empty())
      return "states no facts about its channels";
    if (ops::has(&layer, OpDef::ShapeOnly))
      return onlyShapesData(*layer.output()) ? nullptr : kNeedsAll;
    if (ops::has(&layer, OpDef::View)) {
      const Channels* x = ties_.of(layer.input(0));
      const TensorType& type = layer.output()->type();
      const auto y = x ? viewed(*x, layer.input(0)->type(), type) : std::nullopt;
      if (!y || (shapeOperandFor(type, y->axis, 1).empty() && !ops::has(&layer, OpDef::Alias)))
        return "splits them";
      ties_.values[layer.output()] = *y;
      return nullptr;
    }
    const AxisRoutes routes = ops::routesOf(layer);
    if (routes.empty()) return "states no facts about its channels";
    std::optional<int64_t> axis;
    for (size_t i = 0; i < layer.inputs().size(); ++i) {
      const Channels* x = ties_.of(layer.input(i));
      if (!x || layer.input(i)->type().dim(x->axis).is(1)) {
        keep(layer.input(i), "there is only one");
        continue;
      }
      const auto route = std::ranges::find_if(
          routes, [&](const AxisRoute& own) { return own.operand == i && own.axis == x->axis; });
      if (route == routes.end() || axis.value_or(route->resultAxis) != route->resultAxis)
        return kNeedsAll;
      axis = route->resultAxis;
    }
    if (!axis) return nullptr;
    if (!canResize(layer, routes, *axis)) return "has their number among its parameters";
    follow(layer, routes, *axis);
    return nullptr;
  }

  static bool canResize(const Node& layer, const AxisRoutes& routes, int64_t axis) {
    const auto isKnown = [&](const Value* y) { return y->type().dim(axis).value() > 0; };
    if (!std::ranges::all_of(layer.outputs(), isKnown)) return false;
    if (cutsAlong(routes, axis)) {
      // It is written anew, and so must do nothing along the other axes.
      const auto isPlain = [&](const AxisRoute& route) {
        return route.axis == route.resultAxis &&
               (!route.part || (route.axis == axis && route.part->repeat == 1));
      };
      return std::ranges::all_of(routes, isPlain) &&
             routes.size() == layer.outputs().size() * layer.output()->type().rank();
    }
    OpCall call = callOf(layer);
    for (const AxisRoute& route : routes) {
      if (route.resultAxis != axis || route.result > 0) continue;
      Dim& size = (*call.operands[route.operand].type.shape)[route.axis];
      size = 2 * size.value();
      call.operands[route.operand].value = {};
    }
    const int64_t channels = layer.output()->type().dim(axis).value();
    return fitParameters(layer, call, axis, channels, 2 * channels);
  }

  void follow(const GraphNode& layer, const AxisRoutes& routes, int64_t axis) {
    for (const Value* y : layer.outputs())
      ties_.values[y] = {axis, fresh(y->type().dim(axis).value())};
    for (const AxisRoute& route : routes) {
      const Value* x = layer.input(route.operand);
      if (route.resultAxis != axis || (isComputable(x) && !route.part)) continue;
      const Ints& to = ties_.values[layer.output(route.result)].ties;
      const AxisRoute::Part part = route.part.value_or(AxisRoute::Part{std::ssize(to)});
      const Channels* from = ties_.of(x);
      Ints ties;
      for (int64_t i = 0; i < part.count * part.repeat; ++i) {
        ties.push_back(to[part.to + i]);
        if (from && from->axis == route.axis)
          sets_.join(ties.back(), from->ties[part.from + i / part.repeat * part.step]);
      }
      if (!from || from->axis != route.axis)
        kept_.emplace_back(ties, fmt::format("{} joins them with '{}', which no weights have made",
                                             layer.describe(), x->name()));
    }
  }

  void number() {
    std::unordered_map<size_t, int64_t> numbers;
    for (size_t tie = 0; tie < sets_.size(); ++tie)
      numbers.emplace(sets_.rootOf(tie), std::ssize(numbers));
    ties_.reasons.resize(numbers.size());
    for (auto& entry : ties_.values) {
      for (int64_t& tie : entry.second.ties) tie = numbers.at(sets_.rootOf(tie));
    }
    for (const auto& [ties, reason] : kept_) {
      for (const int64_t tie : ties) {
        std::string& own = ties_.reasons[numbers.at(sets_.rootOf(tie))];
        if (own.empty()) own = reason;
      }
    }
  }

  ChannelTies& ties_;
  DisjointSets sets_;
  std::vector<std::pair<Ints, std::string>> kept_;
};

}  // namespace

ChannelTies::ChannelTies(const Model& model) { const Tier tier(model, *this); }

const ChannelTies::Channels* ChannelTies::of(const Value* value) const {
  const auto found = values.find(value);
  return found == values.end() ? nullptr : &found->second;
}

bool ChannelTies::isReader(const Node& layer) const {
  const Channels* x = of(layer.input(0));
  const int64_t groups = ops::linearFormOf(layer).value().groups;
  return x && x->axis == of(layer.output())->axis && (groups == 1 || groups < std::ssize(x->ties));
}

}  // namespace ceras::analysis
