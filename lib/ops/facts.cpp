#include "ops/facts.hpp"

#include <algorithm>

#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras {

AxisRoutes keptAxes(const Ints& axes) {
  AxisRoutes routes;
  for (const int64_t axis : axes) routes.push_back({.axis = axis, .resultAxis = axis});
  return routes;
}

namespace ops {
namespace {

/// The leading axes stay. If the next one grows, each of its indices becomes a run of them.
AxisRoutes viewRoutes(const TensorType& x, const TensorType& y) {
  AxisRoutes routes;
  int64_t axis = 0;
  for (; x.dim(axis).sameAs(y.dim(axis)); ++axis) routes.push_back({0, axis, 0, axis});
  const int64_t size = x.dim(axis).value();
  if (size > 0 && y.dim(axis).value() > 0 && y.dim(axis).value() % size == 0)
    routes.push_back({0, axis, 0, axis, {{.count = size, .repeat = y.dim(axis).value() / size}}});
  return routes;
}

}  // namespace

bool holds(const Node& layer, OpDef::Trait trait) {
  const OpDef* op = layer.op();
  if (!op || layer.inputs().empty()) return false;
  unsigned traits = op->traits | (op->traitsOf ? op->traitsOf(callOf(layer)) : 0);
  if ((traits & (OpDef::Moves | OpDef::View)) != 0) traits |= OpDef::Picks | OpDef::Homogeneous;
  return (traits & trait) != 0;
}

OperandSpec::Role roleOf(const Node& layer, size_t operand) {
  const OpDef& op = *layer.op();
  const OperandSpec& spec = op.operands.at(std::min(operand, op.operands.size() - 1));
  if (spec.role != OperandSpec::Unstated) return spec.role;
  const bool isData = operand == 0 || spec.arity == OperandSpec::Variadic ||
                      (op.has(OpDef::Moves) && spec.element == OperandSpec::Same) ||
                      (op.has(OpDef::Elementwise) && spec.element <= OperandSpec::Same);
  return isData ? OperandSpec::Data : OperandSpec::Parameter;
}

size_t movedOperands(const Node& layer) {
  if (!holds(layer, OpDef::Picks)) return 0;
  size_t count = 0;
  for (size_t i = 0; i < layer.inputs().size(); ++i) {
    if (roleOf(layer, i) == OperandSpec::Data && count++ != i) return 0;
  }
  return count;
}

std::optional<size_t> fillerIndexOf(const Node& layer) {
  if (!holds(layer, OpDef::Fills)) return std::nullopt;
  const std::vector<OperandSpec>& specs = layer.op()->operands;
  return std::ranges::find(specs, OperandSpec::Filler, &OperandSpec::role) - specs.begin();
}

AxisRoutes routesOf(const Node& layer) {
  const OpDef* op = layer.op();
  if (!op || !layer.input(0) || layer.outputs().empty()) return {};
  Types results;
  for (const Value* result : layer.outputs()) results.push_back(result->type());
  if (op->routes) return op->routes(callOf(layer), results);
  if (op->has(OpDef::Elementwise)) return broadcastAxes(callOf(layer), results);
  if (op->has(OpDef::View)) return viewRoutes(layer.input(0)->type(), results[0]);
  return op->has(OpDef::Local) ? keptAxes({0}) : AxisRoutes();
}

bool keepsAxis(const AxisRoutes& routes, size_t operand, int64_t axis) {
  return std::ranges::any_of(routes, [&](const AxisRoute& route) {
    return route.operand == operand && route.axis == axis && route.resultAxis == axis &&
           !route.part;
  });
}

std::optional<LinearForm> linearFormOf(const Node& layer) {
  if (!layer.op() || !layer.op()->linear) return std::nullopt;
  return layer.op()->linear(layer.attrs());
}

double signOf(const Node& layer, size_t operand) {
  return layer.op()->affine ? layer.op()->affine(operand, 0).value().scale : 1;
}

AxisRoutes allAxesBut(const Ints& axes, const OpCall& call, const Types& results) {
  const int64_t rank = call.type(0).rank();
  AxisRoutes routes;
  for (size_t result = 0; result < results.size(); ++result) {
    for (int64_t axis = 0, to = 0; axis < rank && results[result].shape; ++axis) {
      if (!contains(axes, axis)) routes.push_back({0, axis, result, to});
      to += !contains(axes, axis) || results[result].rank() == rank ? 1 : 0;
    }
  }
  return routes;
}

AxisRoutes allAxesButOne(const OpCall& call, const Types& results) {
  const int64_t axis = call.attrs.integer("axis");
  return allAxesBut({axis < 0 ? axis + call.type(0).rank() : axis}, call, results);
}

AxisRoutes axesBeforeOne(const OpCall& call, const Types& /*results*/) {
  const int64_t axis = call.attrs.integer("axis");
  return keptAxes(indexRange(std::max<int64_t>(axis < 0 ? axis + call.type(0).rank() : axis, 0)));
}

AxisRoutes batchAxis(const OpCall& /*call*/, const Types& /*results*/) { return keptAxes({0}); }

AxisRoutes batchAndChannels(const OpCall& call, const Types& /*results*/) {
  AxisRoutes routes = keptAxes({0, 1});
  for (size_t i = 1; i < call.operands.size(); ++i) routes.push_back({i, 0, 0, 1});
  return routes;
}

AxisRoutes axesOfEqualSize(const OpCall& call, const Types& results) {
  AxisRoutes routes = broadcastAxes(call, results);
  std::erase_if(routes, [](const AxisRoute& route) { return route.operand > 0; });
  return routes;
}

AxisRoutes broadcastAxes(const OpCall& call, const Types& results) {
  const TensorType& y = results[0];
  AxisRoutes routes;
  for (size_t i = 0; i < call.operands.size() && y.shape; ++i) {
    const TensorType& x = call.type(i);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const int64_t to = axis + y.rank() - x.rank();
      if (x.dim(axis).sameAs(y.dim(to))) routes.push_back({i, axis, 0, to});
    }
  }
  return routes;
}

}  // namespace ops
}  // namespace ceras
