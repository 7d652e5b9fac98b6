#include "target/assign.hpp"

#include "rewrite/activations.hpp"
#include "support/text.hpp"
#include "target/placement.hpp"

namespace ceras::target {

std::unordered_map<std::string, Assignment> assignLayers(Model& model, const Target& target,
                                                         Drivers drivers) {
  for (const Unit& unit : target.units) {
    for (const Unit& other : target.units) {
      if (drivers == Drivers::Call && &unit != &other && unit.call.empty() &&
          unit.driver() == other.driver())
        fail("units '{}' and '{}' would share the driver {}; give each a 'call'", unit.name,
             other.name, unit.driver());
    }
  }
  std::unordered_map<std::string, Assignment> assignments;
  for (const Placement::Layer& layer : place(model, target).layers) {
    Assignment& assignment = assignments[layer.name] = {layer.unit, {}, layer.leader};
    for (const Unit& unit : target.units) {
      if (drivers == Drivers::Call && unit.name == layer.unit) assignment.call = unit.driver();
    }
  }
  for (GraphNode& node : model.graph.nodes()) {
    if (!hostOf(node)) continue;
    const Assignment& own = assignments[node.name()];
    const Assignment& host = assignments[shownName(node)];
    if (own.unit != host.unit || !own.call.empty()) node.result()->fused = false;
  }
  return assignments;
}

}  // namespace ceras::target
