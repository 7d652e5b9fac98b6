#include "analysis/channels.hpp"

#include <algorithm>

#include "ops/activation.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras::analysis {
namespace {

bool isData(const Node& layer, size_t operand) {
  return layer.input(operand) && ops::roleOf(layer, operand) == OperandSpec::Data;
}

/// A gate lies between 0 and 1, so it is not the factor of a product that has a scale.
bool isGate(const Value& x) {
  const auto activation = x.producer() ? ops::activationOf(*x.producer()) : std::nullopt;
  return activation && (activation->kind == ops::Activation::Sigmoid ||
                        activation->kind == ops::Activation::HardSigmoid);
}

/// Whether the layer's own shape rule lets these operands have twice the channels.
bool takesMoreChannels(const Node& layer, const AxisRoutes& routes) {
  OpCall call = callOf(layer);
  for (const AxisRoute& route : routes) {
    Operand& operand = call.operands[route.operand];
    Dim& channels = (*operand.type.shape)[route.axis];
    channels = 2 * channels.value();
    operand.value = {};
  }
  try {
    return inferCall(*layer.op(), call)[0].dim(1).is(2 * layer.output()->type().dim(1).value());
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

ChannelLinks channelLinksOf(const Node& layer) {
  ChannelLinks links;
  for (const AxisRoute& route : ops::routesOf(layer)) {
    const int64_t channels = layer.input(route.operand)->type().dim(1).value();
    if (route.axis == 1 && route.resultAxis == 1 && channels > 0 && isData(layer, route.operand))
      links.push_back({route.part.value_or(AxisRoute::Part{channels}), route.operand,
                       layer.output(route.result)});
  }
  return links;
}

ChannelLinks scaleLinksOf(const Node& layer, Carrier side) {
  const bool multiplies = ops::has(&layer, OpDef::Multiplies);
  if (!multiplies && !ops::holds(layer, OpDef::Homogeneous)) return {};
  ChannelLinks links = channelLinksOf(layer);
  if (multiplies) {
    auto carrier = std::ranges::find_if(links, [&](const ChannelLink& link) {
      const Value& x = *layer.input(link.operand);
      return sameShape(x.type(), link.result->type()) && x.producer() && !isGate(x);
    });
    if (side == Carrier::Gate && carrier != links.end())
      carrier = std::ranges::find(links, 1 - carrier->operand, &ChannelLink::operand);
    return carrier == links.end() ? ChannelLinks() : ChannelLinks{*carrier};
  }
  for (size_t i = 0; i < layer.inputs().size(); ++i) {
    if (isData(layer, i) && std::ranges::count(links, i, &ChannelLink::operand) == 0) return {};
  }
  for (const Value* result : layer.outputs()) {
    if (std::ranges::count(links, result, &ChannelLink::result) == 0) return {};
  }
  return links;
}

bool stacksChannels(const Node& layer) {
  return std::ranges::any_of(channelLinksOf(layer), [](auto& link) { return link.to > 0; });
}

std::vector<size_t> operandsThatWiden(const Node& layer) {
  const bool staysFinite = ops::holds(layer, OpDef::Homogeneous) || ops::movedOperands(layer) > 0 ||
                           ops::has(&layer, OpDef::Multiplies) || ops::activationOf(layer);
  if (!staysFinite || layer.outputs().size() != 1 || !isFloat(layer.output()->type().dtype) ||
      layer.output()->type().dim(1).value() < 1)
    return {};
  const bool stacks = stacksChannels(layer);
  AxisRoutes routes = ops::routesOf(layer);
  std::erase_if(routes, [](const AxisRoute& route) { return route.resultAxis != 1; });
  std::vector<size_t> operands;
  for (const AxisRoute& route : routes) {
    const Value* x = layer.input(route.operand);
    const bool canWiden = isComputable(x)
                              ? !stacks && ops::productOf(x->type().dims(), 0, route.axis) == 1
                              : route.axis == 1;
    if (!canWiden || (route.part && !stacks)) return {};
    operands.push_back(route.operand);
  }
  // A view can be written again for any number of channels.
  const TensorType& y = layer.output()->type();
  const bool follows =
      ops::has(&layer, OpDef::View) && ops::dimProduct(std::span(*y.shape).subspan(2)).known();
  return follows || takesMoreChannels(layer, routes) ? operands : std::vector<size_t>();
}

}  // namespace ceras::analysis
