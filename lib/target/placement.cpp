#include "target/placement.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "rewrite/activations.hpp"

namespace ceras::target {
namespace {

using Layers = std::vector<const Node*>;

bool isAnyOf(const Node& layer, const std::vector<std::string>& types) {
  return std::any_of(types.begin(), types.end(),
                     [&](const std::string& type) { return hasType(layer, type); });
}

/// A Q or a DQ of the form QDQ, which only says how the layer beside it rounds.
bool marksRounding(const Node& layer) {
  return layer.is("QuantizeLinear") || layer.is("DequantizeLinear");
}

/// Where a model's integers begin or end. The CPU does it as it hands the data over.
bool convertsIntegers(const Node& layer) { return layer.is("Quantize") || layer.is("Dequantize"); }

class Placer {
 public:
  Placer(const Graph& graph, const Target& target) : graph_(graph), target_(target) {}

  Placement run() {
    placement_.target = target_.name;
    for (const Unit& unit : target_.units) placement_.units.push_back(unit.name);
    if (target_.clockMhz > 0) placement_.circuitMs = 0;
    for (const GraphValue* input : graph_.inputs()) {
      if (!input->fallback) data_.insert(input);
    }
    for (const GraphNode& node : graph_.nodes()) {
      const auto isData = [&](const Value* value) { return data_.contains(value); };
      if (node.op() && std::none_of(node.reads().begin(), node.reads().end(), isData))
        continue;  // It makes a weight.
      data_.insert(node.outputs().begin(), node.outputs().end());
      placeLayer(node);
    }
    for (const Value* input : graph_.inputs()) countTransfer(input);
    for (const GraphNode& node : graph_.nodes()) {
      for (const Value* result : node.outputs()) countTransfer(result);
    }
    if (target_.transferMbPerS > 0)
      placement_.transferMs = placement_.transferBytes() / target_.transferMbPerS / 1e3;
    return std::move(placement_);
  }

 private:
  void placeLayer(const GraphNode& node) {
    const std::optional<double> macs = macsOf(node);
    Placement::Layer layer{node.name(), layerType(node), std::string(kCpu), macs.value_or(0)};
    layer.origins = node.origins;
    if (hostOf(node)) layer.host = shownName(node);
    placement_.complete = placement_.complete && macs;
    placement_.totalMacs += layer.macs;
    if (!unitOf_.contains(&node) && !isAnyOf(node, target_.free)) layer.reason = claim(node);
    if (marksRounding(node) || convertsIntegers(node)) layer.reason.clear();
    if (const auto unit = unitOf_.find(&node); unit != unitOf_.end()) {
      layer.unit = unit->second->name;
      layer.leader = leaderOf_[&node]->name();
      onCircuit_.insert(&node);
      placement_.circuitMacs += layer.macs;
      if (layer.macs > 0 && unit->second->macsPerCycle == 0) placement_.circuitMs.reset();
      if (layer.macs > 0 && placement_.circuitMs)
        *placement_.circuitMs += layer.macs / unit->second->macsPerCycle / target_.clockMhz / 1e3;
    } else if (layer.reason.empty()) {  // Its data stays where it is.
      layer.unit = kFree;
      const auto data = std::find_if(node.inputs().begin(), node.inputs().end(),
                                     [&](const Value* v) { return data_.contains(v); });
      if (data != node.inputs().end() && !convertsIntegers(node) &&
          onCircuit_.contains((*data)->producer()))
        onCircuit_.insert(&node);
    }
    placement_.layers.push_back(std::move(layer));
  }

  /// Gives the layer, and the longest chain after it, to a unit; or says why none takes it.
  std::string claim(const GraphNode& node) {
    // A layer that a rule fused is its first layer, followed by the others.
    Layers inner;
    for (const GraphNode& part : node.body ? node.body->nodes() : empty_.nodes())
      inner.push_back(&part);
    if (inner.empty()) inner.push_back(&node);
    std::vector<std::string> reasons;
    const Unit* best = nullptr;
    Layers bestChain;
    for (const Unit& unit : target_.units) {
      const bool whole = isAnyOf(node, unit.ops);
      if (!whole && !isAnyOf(*inner[0], unit.ops)) continue;
      std::string reason;
      for (const Node* part : inner) {
        if (reason.empty() && part->type() == inner[0]->type()) reason = unit.objection(*part);
      }
      if (reason.empty() && !whole && !isChain(inner))
        reason = "the layers inside it are not one chain";
      const auto chain =
          longestChain(unit, node, whole ? Layers() : Layers(inner.begin() + 1, inner.end()));
      if (reason.empty() && !chain)
        reason = fmt::format("the layers after it are no chain that '{}' runs", unit.name);
      if (!reason.empty()) {
        reasons.push_back(std::move(reason));
      } else if (!best || chain->size() > bestChain.size()) {
        best = &unit;
        bestChain = *chain;
      }
    }
    if (!best) return reasons.empty() ? reasonWithoutUnit(node) : join(reasons, ", and ");
    bestChain.push_back(&node);
    for (const Node* member : bestChain) {
      unitOf_[member] = best;
      leaderOf_[member] = &node;
    }
    return {};
  }

  /// The followers of `node` in the unit's longest chain that begins with the layers `held`.
  std::optional<Layers> longestChain(const Unit& unit, const Node& node, const Layers& held) const {
    std::optional<Layers> best;
    for (const std::vector<std::string>& types : unit.chains) {
      Layers followers;
      size_t matched = 0;
      for (const Node *last = &node, *clamped = nullptr; matched < types.size(); ++matched) {
        if (matched < held.size()) {
          if (hasType(*held[matched], types[matched])) continue;
          break;
        }
        // An integer layer has its Relu or Clip inside.
        if (last != clamped && !hasType(*last, types[matched]) &&
            hasFunction(*last, types[matched])) {
          clamped = last;
          continue;
        }
        Layers step{soleReader(*last)};
        while (step.back() && marksRounding(*step.back()) && !hasType(*step.back(), types[matched]))
          step.push_back(soleReader(*step.back()));
        if (!step.back() || !hasType(*step.back(), types[matched]) || unitOf_.contains(step.back()))
          break;
        followers.insert(followers.end(), step.begin(), step.end());
        last = step.back();
      }
      if (matched == types.size() && matched >= held.size() &&
          (!best || followers.size() > best->size()))
        best = followers;
    }
    return best;
  }

  static bool isChain(const Layers& layers) {
    const auto breaks = [](const Node* layer, const Node* next) {
      return soleReader(*layer) != next;
    };
    return std::adjacent_find(layers.begin(), layers.end(), breaks) == layers.end();
  }

  static const Node* soleReader(const Node& node) {
    return node.outputs().size() == 1 && node.output()->hasOneUse() ? node.output()->uses()[0].node
                                                                    : nullptr;
  }

  std::string reasonWithoutUnit(const Node& node) const {
    for (const Unit& unit : target_.units) {
      for (const std::vector<std::string>& types : unit.chains) {
        if (isAnyOf(node, types))
          return fmt::format(
              "'{}' runs {} only in a chain after its {}, with no other reader between", unit.name,
              layerType(node), join(unit.ops, " or "));
      }
    }
    return fmt::format("no unit runs {}", layerType(node));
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
    placement_.transfers.push_back(
        {value->name(), !fromCircuit,
         type.isStatic() ? static_cast<double>(byteSize(type.dtype, product(type.dims()))) : 0});
  }

  const Graph& graph_;
  const Target& target_;
  const Graph empty_;
  Placement placement_;
  std::unordered_set<const Value*> data_;
  std::unordered_set<const Node*> onCircuit_;
  std::unordered_map<const Node*, const Unit*> unitOf_;
  std::unordered_map<const Node*, const Node*> leaderOf_;
};

}  // namespace

double Placement::transferBytes() const {
  double bytes = 0;
  for (const Transfer& transfer : transfers) bytes += transfer.bytes;
  return bytes;
}

size_t Placement::countOn(std::string_view unit) const {
  return std::count_if(layers.begin(), layers.end(),
                       [&](const Layer& layer) { return layer.unit == unit; });
}

Placement place(const Model& model, const Target& target) {
  return Placer(withBatchOfOne(model.graph), target).run();
}

void hideFusedActivations(Placement& placement) {
  std::vector<Placement::Layer> listed;
  for (Placement::Layer& layer : placement.layers) {  // An activation comes right after its host.
    if (layer.host.empty() || listed.empty() || layer.unit != listed.back().unit)
      listed.push_back(std::move(layer));
  }
  placement.layers = std::move(listed);
}

}  // namespace ceras::target
