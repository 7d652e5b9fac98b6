#include "schedule/placement.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/quantized.hpp"
#include "quant/survey.hpp"
#include "rewrite/activations.hpp"
#include "schedule/bands.hpp"

namespace ceras::schedule {
namespace {

/// Where a model's integers begin or end.
bool convertsIntegers(const Node& layer, const quant::SizeModel& sizes) {
  const bool isEntry =
      sizes.isOfIntegers() && layer.outputs().size() == 1 && quant::isEntry(layer.output());
  return isEntry || ops::entersIntegers(layer) || ops::leavesIntegers(layer) ||
         layer.is("Recentre");
}

std::string reasonOfChore(const Node& layer, const quant::SizeModel& sizes) {
  if (convertsIntegers(layer, sizes) || ops::marksRounding(&layer))
    return "it converts between floats and integers";
  return ops::holds(layer, OpDef::Picks) ? "its data has to be rearranged"
                                         : "the target calls it free, but no unit runs it";
}

double elementsOf(const Value& value) {
  return value.type().isStatic() ? static_cast<double>(product(value.type().dims())) : 0;
}

class Placer {
 public:
  Placer(const Graph& graph, const Target& target, const Outlook& outlook)
      : graph_(graph), target_(target), outlook_(outlook) {}

  Placement run() {
    placement_.target = target_.name;
    for (const Unit& unit : target_.units) placement_.units.push_back(unit.name);
    const Layers layers = layersOnData();
    claims_ = claimLayers(layers, target_, outlook_);
    for (const Claim& claim : claims_.chosen) {
      for (const Node* layer : claim.layers) claimOf_[layer] = &claim;
    }
    schedule(orderOf(layers, claims_.chosen));
    for (const Node* layer : layers) {
      const auto isClaimed = [&](const Node* part) { return claimOf_.contains(part); };
      for (const Node* helper : helpersOfBands(*layer, isClaimed)) claims_.reasons.erase(helper);
    }
    for (const Node* layer : layers) placeLayer(GraphNode::of(*layer));
    for (const Value* input : graph_.inputs()) countTransfer(input);
    for (const Node* layer : layers) {
      for (const Value* result : layer->outputs()) countTransfer(result);
    }
    return std::move(placement_);
  }

 private:
  /// The others make weights.
  Layers layersOnData() {
    Layers layers;
    for (const GraphValue* input : graph_.inputs()) {
      if (!input->fallback) data_.emplace(input, data_.size());
    }
    for (const GraphNode& node : graph_.nodes()) {
      const auto isData = [&](const Value* value) { return data_.contains(value); };
      if (node.op() && std::none_of(node.reads().begin(), node.reads().end(), isData)) continue;
      for (const Value* result : node.outputs()) data_.emplace(result, data_.size());
      layers.push_back(&node);
    }
    return layers;
  }

  void schedule(const std::vector<Task>& tasks) {
    Timeline& timeline = placement_.timeline;
    timeline = timelineOf(sketchOf(graph_, tasks, target_, outlook_.sizes), tasks, target_);
    bool hasRates = target_.clockMhz > 0;
    for (size_t i = 0; i < tasks.size(); ++i) {
      const Claim* claim = tasks[i].claim;
      shares_[tasks[i].layer] = timeline.shares[i];
      for (const Node* layer : claim ? claim->layers : Layers{tasks[i].layer})
        placement_.order.push_back(layer->name());
      if (!claim) continue;
      addJobs(*claim);
      hasRates = hasRates && (claim->unit->macsPerCycle > 0 || placement_.jobs.back().macs == 0);
    }
    if (hasRates) {
      placement_.circuitMs = timeline.computing / 1e6;
      placement_.totalMs = timeline.length / 1e6;
      placement_.cycles = timeline.lengthWithoutCpu * target_.clockMhz / 1e3;
    }
    if (target_.transferMbPerS > 0) placement_.transferMs = timeline.moving / 1e6;
    if (!target_.cpuProfile) return;
    placement_.cpuMs = timeline.cpu / 1e6;
    placement_.cpuProfile = target_.cpuProfile->name;
    placement_.cpuBasis = target_.cpuProfile->basis;
  }

  void addJobs(const Claim& claim) {
    const Unit& unit = *claim.unit;
    for (size_t i = 0; i < claim.tiles.size(); ++i) {
      const JobLoad load = claim.chain.loadOf(claim.tiles[i]);
      placement_.jobs.push_back({claim.layers[0]->name(), unit.name, load.macs, load.bytes(),
                                 claim.tiles[i], unit.bufferBytes, load.weightBytes,
                                 loadOf(claim.chain, unit, claim.tiles, i).bytes(),
                                 callFor(claim, i, target_)});
    }
  }

  void placeLayer(const GraphNode& node) {
    const std::optional<double> macs = macsOf(node);
    Placement::Layer layer{node.name(), layerType(node), std::string(kCpu), macs.value_or(0)};
    layer.origins = node.origins;
    layer.isRewritten = node.isRewritten();
    layer.madeBy = node.madeBy;
    if (hostOf(node)) layer.host = shownName(node);
    for (const auto values : {node.reads(), node.outputs()}) {
      for (const Value* value : values) {
        if (data_.contains(value)) layer.tensors.push_back(data_[value]);
      }
    }
    placement_.complete = placement_.complete && macs;
    layer.sumsRounded = outlook_.sizes.isOfIntegers() && node.is("Add");
    const Timeline::Share share = shares_[&node];
    layer.cpuMs = share.cpu / 1e6;
    layer.ms = layer.cpuMs + share.circuit / 1e6;
    if (claimOf_.contains(&node)) {
      placeOnUnit(node, *claimOf_[&node], layer);
    } else if (needsNoUnit(node, share)) {  // Its data stays where it is.
      const auto data = std::find_if(node.inputs().begin(), node.inputs().end(),
                                     [&](const Value* v) { return data_.contains(v); });
      layer.onCircuit = data != node.inputs().end() && !convertsIntegers(node, outlook_.sizes) &&
                        onCircuit_.contains((*data)->producer());
      layer.intended = layer.isChore = share.hasSteps;
      if (layer.isChore)
        layer.reason = reasonOfChore(node, outlook_.sizes);
      else
        layer.unit = kFree;
    } else {
      layer.reason = claims_.reasons[&node];
      layer.intended = isMeantForCpu(node, target_);
      layer.paddable = claims_.paddable.contains(&node);
    }
    if (layer.onCircuit) onCircuit_.insert(&node);
    placement_.totalMacs += layer.macs;
    placement_.layers.push_back(std::move(layer));
  }

  bool needsNoUnit(const Node& node, const Timeline::Share& share) const {
    if (!claims_.reasons.contains(&node) || ops::marksRounding(&node) ||
        convertsIntegers(node, outlook_.sizes) || ops::has(&node, OpDef::Alias))
      return true;
    // Strided units find the parts of a tensor where they lie.
    const auto isStatic = [](const Value* y) { return y->type().isStatic(); };
    return !share.hasSteps && ops::has(&node, OpDef::Moves) &&
           std::ranges::all_of(node.outputs(), isStatic) &&
           std::ranges::any_of(target_.units, &Unit::strided);
  }

  void placeOnUnit(const Node& node, const Claim& claim, Placement::Layer& layer) {
    layer.unit = claim.unit->name;
    layer.leader = claim.layers[0]->name();
    layer.onCircuit = true;
    if (&node == claim.layers[0]) {
      layer.macs = std::round(layer.macs * claim.growth.macs);
      const JobLoad whole = claim.chain.loadOf(claim.chain.whole());
      int64_t loaded = whole.weightBytes - whole.bytes();
      for (size_t i = 0; i < claim.tiles.size(); ++i)
        loaded += loadOf(claim.chain, *claim.unit, claim.tiles, i).bytes();
      if (claim.unit->bufferBytes > 0)
        layer.loadedBytes = static_cast<double>(std::max<int64_t>(loaded, 0));
      widths_[node.input(0)] = std::max(widths_[node.input(0)], claim.growth.in);
      for (const Value* result : claim.layers.back()->outputs()) widths_[result] = claim.growth.out;
    }
    placement_.circuitMacs += layer.macs;
  }

  /// A tensor crosses once, however many layers read it on the other side.
  void countTransfer(const Value* value) {
    const bool fromCircuit = onCircuit_.contains(value->producer());
    const auto crosses = [&](const Use& use) {
      return onCircuit_.contains(use.node) != fromCircuit;
    };
    if (!data_.contains(value) || std::none_of(value->uses().begin(), value->uses().end(), crosses))
      return;
    const TensorType& type = value->type();
    placement_.complete = placement_.complete && type.isStatic();
    const double bytes = std::round(elementsOf(*value) * std::max(widths_[value], 1.0) *
                                    static_cast<double>(outlook_.sizes.elementBits(*value)) / 8);
    placement_.transfers.push_back({value->name(), !fromCircuit, bytes, data_[value]});
  }

  const Graph& graph_;
  const Target& target_;
  const Outlook& outlook_;
  Placement placement_;
  Claims claims_;
  /// The values that depend on an input, each with its number.
  std::unordered_map<const Value*, size_t> data_;
  /// By how much padding will multiply a value's channels.
  std::unordered_map<const Value*, double> widths_;
  std::unordered_set<const Node*> onCircuit_;
  std::unordered_map<const Node*, const Claim*> claimOf_;
  std::unordered_map<const Node*, Timeline::Share> shares_;
};

}  // namespace

double Placement::transferBytes() const {
  double bytes = 0;
  for (const Transfer& transfer : transfers) bytes += transfer.bytes;
  return bytes;
}

double Placement::busBytes() const {
  double bytes = 0;
  for (const UnitCall& job : jobs) bytes += static_cast<double>(job.busBytes);
  return bytes;
}

size_t Placement::countOn(std::string_view unit) const {
  return std::count_if(layers.begin(), layers.end(),
                       [&](const Layer& layer) { return layer.unit == unit; });
}

Placement place(const Model& model, const Target& target, const Outlook& outlook) {
  const auto& inputs = model.graph.inputs();
  const auto isFixed = [](const Value* x) { return x->type().dim(0).known(); };
  return std::all_of(inputs.begin(), inputs.end(), isFixed)
             ? Placer(model.graph, target, outlook).run()
             : Placer(withBatchOfOne(model.graph), target, outlook).run();
}

void hideFusedActivations(Placement& placement) {
  std::vector<Placement::Layer> listed;
  for (Placement::Layer& layer : placement.layers) {  // An activation comes right after its host.
    if (layer.host.empty() || listed.empty() || layer.unit != listed.back().unit)
      listed.push_back(std::move(layer));
    else
      listed.back().ms += layer.ms, listed.back().cpuMs += layer.cpuMs;
  }
  placement.layers = std::move(listed);
}

}  // namespace ceras::schedule
