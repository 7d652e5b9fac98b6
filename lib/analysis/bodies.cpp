#include "analysis/bodies.hpp"

#include <algorithm>
#include <set>

#include "ops/facts.hpp"
#include "ops/infer.hpp"

namespace ceras::analysis {
namespace {

/// The axes of the body's inputs that become `axis` of its output. Empty if a layer mixes it.
AxisRoutes routesTo(const Graph& body, int64_t axis) {
  std::map<const Value*, std::set<int64_t>> wanted{{body.outputs()[0], {axis}}};
  for (auto layer = body.nodes().rbegin(); layer != body.nodes().rend(); ++layer) {
    const AxisRoutes routes = ops::routesOf(*layer);
    for (size_t result = 0; result < layer->outputs().size(); ++result) {
      if (isComputable(layer->output(result))) continue;
      for (const int64_t to : wanted[layer->output(result)]) {
        bool found = false;
        for (const AxisRoute& route : routes) {
          if (route.result != result || route.resultAxis != to) continue;
          if (route.part) return {};
          wanted[layer->input(route.operand)].insert(route.axis);
          found = true;
        }
        if (!found) return {};
      }
    }
  }
  // An input that also gets there in another way, as x does in x + Transpose(x), is mixed.
  for (const GraphNode& layer : body.nodes()) {
    if (ops::has(&layer, OpDef::ShapeOnly)) continue;
    const AxisRoutes routes = ops::routesOf(layer);
    for (size_t i = 0; i < layer.inputs().size(); ++i) {
      const auto continues = [&](const AxisRoute& route) {
        return route.operand == i && wanted[layer.output(route.result)].contains(route.resultAxis);
      };
      const size_t axes = wanted[layer.input(i)].size();
      if (axes > 1 || (axes == 1 && std::ranges::none_of(routes, continues))) return {};
    }
  }
  AxisRoutes routes;
  for (size_t i = 0; i < body.inputs().size(); ++i) {
    for (const int64_t from : wanted[body.inputs()[i]]) routes.push_back({i, from, 0, axis});
  }
  return routes;
}

}  // namespace

AxisRoutes routesThrough(const Graph& body) {
  AxisRoutes all;
  for (int64_t axis = 0; axis < body.outputs()[0]->type().rank(); ++axis) {
    for (const AxisRoute& route : routesTo(body, axis)) all.push_back(route);
  }
  return all;
}

unsigned traitsOf(const Graph& body) {
  unsigned traits = body.inputs().size() == 1 ? OpDef::Homogeneous | OpDef::Picks : 0;
  for (const GraphNode& layer : body.nodes()) {
    if (isComputable(layer.output())) continue;
    // A constant among the data, or a variable among the settings, would not scale with the rest.
    for (size_t i = 0; i < layer.inputs().size(); ++i) {
      const bool isData = layer.op() && ops::roleOf(layer, i) == OperandSpec::Data;
      if (layer.input(i) && isData == isComputable(layer.input(i))) return 0;
    }
    if (!ops::holds(layer, OpDef::Homogeneous)) traits &= ~OpDef::Homogeneous;
    if (!ops::holds(layer, OpDef::Picks) || ops::fillerIndexOf(layer)) traits &= ~OpDef::Picks;
  }
  return traits;
}

}  // namespace ceras::analysis
