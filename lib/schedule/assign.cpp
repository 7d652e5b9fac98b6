#include "schedule/assign.hpp"

#include <algorithm>

#include "eval/evaluator.hpp"
#include "ops/graph_builder.hpp"
#include "ops/window.hpp"
#include "rewrite/activations.hpp"
#include "rewrite/commit.hpp"
#include "schedule/placement.hpp"

namespace ceras::schedule {
namespace {

void expectOwnDrivers(const Target& target) {
  for (const Unit& unit : target.units) {
    for (const Unit& other : target.units) {
      if (&unit != &other && unit.call.empty() && unit.driver() == other.driver())
        fail("units '{}' and '{}' would share the driver {}; give each a 'call'", unit.name,
             other.name, unit.driver());
      if (unit.driver() == other.driver() + "_set_up")
        fail("the call '{}' is the name of the set-up hook of unit '{}'", unit.call, other.name);
      if (unit.driver() == other.driver() + "_wait")
        fail("the call '{}' is the name of the wait hook of unit '{}'", unit.call, other.name);
    }
  }
}

Assignments unitsOf(const Placement& placement, Model& model, bool unfusesAll) {
  Assignments assignments;
  std::set<std::string> onUnits;
  for (const Placement::Layer& layer : placement.layers) {
    assignments[layer.name] = {.unit = layer.unit, .layer = layer.name};
    if (!layer.leader.empty()) onUnits.insert(layer.name);
  }
  for (GraphNode& node : model.graph.nodes()) {
    if (hostOf(node) && (assignments[node.name()].unit != assignments[shownName(node)].unit ||
                         (unfusesAll && onUnits.contains(node.name()))))
      node.result()->fused = false;
  }
  return assignments;
}

/// The nodes that are not named make weights, and come first.
void putInOrder(Graph& graph, const std::vector<std::string>& names) {
  std::unordered_map<std::string, const GraphNode*> nodes;
  for (const GraphNode& node : graph.nodes()) nodes[node.name()] = &node;
  for (const std::string& name : names)
    graph.nodes().splice(graph.nodes().end(), graph.nodes(), Graph::positionOf(*nodes.at(name)));
  graph.compact();
}

/// Replaces chains by a copy for each tile.
class TileBuilder {
 public:
  TileBuilder(Model& model, Assignments& assignments)
      : graph_(model.graph), newest_(model.withGraph({})), assignments_(assignments) {
    newest_.opsets = {{"", kLastOpset}};
    for (const GraphNode& node : graph_.nodes()) names_.insert(node.name());
  }

  void build(const Layers& layers, std::span<const Placement::UnitCall> jobs) {
    end_ = &graph_.edit(*layers.back());
    const Chain chain(layers, {});
    std::map<int64_t, std::map<int64_t, Values>> results;
    for (const Placement::UnitCall& job : jobs) {
      results[job.tile[kImages].first][job.tile[kChannels].first].push_back(
          addTile(chain, job, {.unit = job.unit, .call = job.call}, layers));
    }
    Values images;
    for (const auto& [image, byChannel] : results) {
      Values channels;
      for (const auto& [channel, rows] : byChannel) channels.push_back(joined(rows, kRows));
      images.push_back(joined(channels, kChannels));
    }
    GraphValue& whole = graph_.edit(*joined(images, kImages));
    whole.rename(end_->output()->name());
    graph_.replaceUses(end_->output(), &whole);
    for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer)
      graph_.erase(graph_.edit(**layer));
    assignments_.erase(whole.producer()->name());
    graph_.edit(*whole.producer()).rename(end_->name());
    assignments_[end_->name()] = {std::string(kTiling)};
    parts_.clear();
  }

 private:
  std::string freshName(const std::string& stem) {
    for (size_t& count = counts_[stem];;) {
      std::string name = fmt::format("{}, tile {}", stem, ++count);
      if (names_.insert(name).second) return name;
    }
  }

  const Value* helper(const char* type, Values operands, Attrs attrs,
                      const plan::Circuit::Call& call = {}) {
    const std::string name = freshName(fmt::format("{} for {}", type, end_->name()));
    assignments_[name] = {.unit = std::string(kTiling), .call = call};
    return GraphBuilder(newest_, graph_, end_)
        .add(type, name, std::move(operands), std::move(attrs));
  }

  const Value* joined(const Values& parts, Side side) {
    return parts.size() == 1 ? parts[0] : helper("Concat", parts, {{"axis", int64_t{side}}});
  }

  const Value* partOf(const Chain::Operand& operand, const Tile& tile,
                      const plan::Circuit::Call& call) {
    const Value* value = operand.value;
    Ints axes;
    Ints starts;
    Ints ends;
    for (int side = 0; side < 3; ++side) {
      const Dim size = value->type().dim(operand.axes[side]);
      if (!size.known() || size.is(1) || size.is(tile[side].count)) continue;
      axes.push_back(operand.axes[side]);
      starts.push_back(tile[side].first);
      ends.push_back(tile[side].first + tile[side].count);
    }
    const Tensor constant = constantOf(value);
    if (!constant)
      return axes.empty() ? value
                          : helper("Slice", {value},
                                   {{"axes", axes}, {"starts", starts}, {"ends", ends}}, call);
    const Value*& weight = parts_[{value, starts, ends, axes}];
    if (weight) return weight;
    plan::Array part = plan::Array::of(constant);
    for (size_t i = 0; i < axes.size(); ++i)
      part = part.sliced(axes[i], starts[i], ends[i] - starts[i]);
    return weight = graph_.addWeight(value->name(), plan::Builder().tensor(part));
  }

  const Value* addTile(const Chain& chain, const Placement::UnitCall& job, Assignment assignment,
                       const Layers& layers) {
    const std::vector<Tile> parts = chain.partsOf(job.tile);
    const Value* result = nullptr;
    for (size_t i = 0; i < parts.size(); ++i) {
      const Chain::Stage& stage = chain.stages()[i];
      const Tile in = stage.inputOf(parts[i]);
      Values operands;
      for (const Chain::Operand& operand : stage.operands) {
        operands.push_back(!operand.value ? nullptr
                           : operand.chained
                               ? result
                               : partOf(operand, operand.isInput ? in : parts[i], job.call));
      }
      const bool inside = std::find(layers.begin(), layers.end(), stage.layer) == layers.end();
      assignment.layer = inside ? job.layer : stage.layer->name();
      GraphNode& copy = graph_.addCopyOf(GraphNode::of(*stage.layer), end_);
      copy.rename(freshName(assignment.layer));
      copy.result()->rename(copy.name());
      copy.result()->declared = nullptr;
      copy.result()->fused = false;
      narrow(copy.mutableAttrs(), stage, parts[i]);
      Graph::connect(copy, operands);
      inferNode(graph_, copy);
      if (i == 0) assignment.leader = copy.name();
      assignments_[copy.name()] = assignment;
      result = copy.output();
    }
    return result;
  }

  static void narrow(Attrs& attrs, const Chain::Stage& stage, const Tile& part) {
    if (attrs.has("group") && stage.groups > 1)
      attrs.set("group", stage.groups * part[kChannels].count / stage.out[kChannels].count);
    if (!stage.rows) return;
    ops::Window window = ops::Window::of(*stage.layer).value();
    const auto [above, below] = stage.padsOf(part[kRows]);
    window.pads[0] = above;
    window.pads[window.rank()] = below;
    window.store(attrs);
    attrs.imply("auto_pad", std::string("NOTSET"));
  }

  Graph& graph_;
  Model newest_;
  Assignments& assignments_;
  std::set<std::string> names_;
  std::map<std::string, size_t> counts_;
  /// The last layer of the chain at hand, and the parts of its weights.
  GraphNode* end_ = nullptr;
  std::map<std::tuple<const Value*, Ints, Ints, Ints>, const Value*> parts_;
};

}  // namespace

Assignments assignLayers(Model& model, const Target& target) {
  return unitsOf(place(model, target), model, false);
}

Assignments assignJobs(Model& model, const Target& target) {
  expectOwnDrivers(target);
  const Placement placement = place(model, target);
  Assignments assignments = unitsOf(placement, model, true);
  for (const Placement::Layer& layer : placement.layers)
    assignments[layer.name].leader = layer.leader;
  putInOrder(model.graph, placement.order);
  std::unordered_map<std::string, Layers> chains;
  for (const GraphNode& node : model.graph.nodes())
    chains[assignments[node.name()].leader].push_back(&node);
  TileBuilder tiles(model, assignments);
  for (auto first = placement.jobs.begin(); first != placement.jobs.end();) {
    const auto last =
        std::find_if(first, placement.jobs.end(),
                     [&](const Placement::UnitCall& job) { return job.layer != first->layer; });
    assignments[first->layer].call = first->call;
    if (last - first > 1) tiles.build(chains[first->layer], {first, last});
    first = last;
  }
  model.graph.compact();
  return assignments;
}

}  // namespace ceras::schedule
