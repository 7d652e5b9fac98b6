// Each sequence is applied to the whole model at once, wherever it touches a layer on the CPU, and
// its cost is then split up by place. So the search takes a time in proportion to the model.
#include "fit/search.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <unordered_set>
#include <utility>

namespace ceras::fit {
namespace {

/// Enough for a layer whose groups, kernel, stride and channels are each beyond the unit.
constexpr size_t kLongestSequence = 4;
/// Each takes a copy of the model, so this bounds the time of a round.
constexpr size_t kMostSequences = 150;
constexpr size_t kNone = SIZE_MAX;

/// A sketch of the model after some steps. Its layers' origins are layers of the model.
struct Trial {
  struct Applied {
    size_t move;
    /// The name of each root, and the model's layers that its match stood for.
    std::vector<std::pair<std::string, std::vector<size_t>>> matches;
  };

  std::shared_ptr<const Model> model;
  std::vector<Applied> steps;
  Placement placement;
  /// Beyond those of the outlook.
  std::set<std::string> padded;
};

using Index = std::unordered_map<std::string, size_t>;

std::vector<size_t> sourcesOf(const std::string& name, const std::set<std::string>& origins,
                              const Index& index) {
  std::vector<size_t> sources;
  for (const std::string& origin : origins.empty() ? std::set{name} : origins) {
    if (index.contains(origin)) sources.push_back(index.at(origin));
  }
  return sources;
}

/// Sorts the model's layers that a trial changes into places.
class Places {
 public:
  Places(const Placement& base, const Index& index, const Trial& trial)
      : base_(base),
        trial_(trial),
        parents_(base.layers.size()),
        changed_(base.layers.size()),
        matched_(base.layers.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    for (const Trial::Applied& step : trial.steps) {
      for (const auto& [root, sources] : step.matches) mark(sources, true);
    }
    for (const Placement::Layer& layer : trial.placement.layers) {
      const std::vector<size_t> sources = sourcesOf(layer.name, layer.origins, index);
      sourceOf_.push_back(sources.empty() ? kNone : sources[0]);
      if (sources.empty()) continue;
      const Placement::Layer& old = base.layers[sources[0]];
      if (!layer.origins.empty() || layer.unit != old.unit || layer.onCircuit != old.onCircuit)
        mark(sources, trial.padded.contains(layer.name));
    }
  }

  /// A layer that no rule matched changed because another did: the first of its chain, or else a
  /// neighbour. It belongs to that one's place. With `all`, any changed neighbours share a place.
  void joinNeighbours(bool all) {
    std::unordered_map<size_t, std::vector<size_t>> touching;
    Index byName;
    for (size_t i = 0; i < sourceOf_.size(); ++i) {
      if (sourceOf_[i] == kNone || !changed_[sourceOf_[i]]) continue;
      byName[trial_.placement.layers[i].name] = sourceOf_[i];
      for (const size_t tensor : trial_.placement.layers[i].tensors)
        touching[tensor].push_back(sourceOf_[i]);
    }
    for (const Placement::Layer& layer : trial_.placement.layers) {
      const auto own = byName.find(layer.name);
      if (own == byName.end() || (!all && matched_[own->second])) continue;
      if (!all && layer.leader != layer.name && byName.contains(layer.leader)) {
        unite(own->second, byName[layer.leader]);
        continue;
      }
      for (const size_t tensor : layer.tensors) {
        for (const size_t other : std::exchange(touching[tensor], {own->second}))
          unite(own->second, other);
      }
    }
  }

  void addOptions(const Target& target, const std::vector<Move>& moves,
                  std::vector<Option>& options) {
    std::map<size_t, Option> byPlace;
    std::vector<size_t> before(base_.layers.size());
    std::iota(before.begin(), before.end(), 0);
    for (const size_t i : before) {
      if (changed_[i]) byPlace[find(i)].layers.push_back(i);
    }
    count(base_, before, target, byPlace, &Option::before);
    count(trial_.placement, sourceOf_, target, byPlace, &Option::after);
    std::set<RuleId> onlyForCircuit;
    for (const Trial::Applied& step : trial_.steps) {
      std::map<size_t, Step> own;
      for (const auto& [root, sources] : step.matches) {
        if (!sources.empty())
          own.try_emplace(find(sources[0]), Step{step.move}).first->second.roots.insert(root);
      }
      for (auto& [place, part] : own) byPlace[place].steps.push_back(std::move(part));
      const rules::UserRule& rule = moves[step.move].rule;
      if (rule.approximate || !rule.fusedType.empty()) onlyForCircuit.insert(rule.id());
    }
    std::set<size_t> wasted;  // To approximate or fuse what stays on the CPU is a loss for nothing.
    for (size_t i = 0; i < sourceOf_.size(); ++i) {
      const Placement::Layer& layer = trial_.placement.layers[i];
      if (sourceOf_[i] == kNone || !changed_[sourceOf_[i]]) continue;
      const size_t place = find(sourceOf_[i]);
      if (layer.unit == kCpu && onlyForCircuit.contains(layer.madeBy)) wasted.insert(place);
      if (layer.unit != kCpu && trial_.padded.contains(layer.name))
        byPlace[place].padded.insert(layer.name);
    }
    for (auto& [place, option] : byPlace) {
      const Cost& old = option.before;
      const Cost& fresh = option.after;
      const bool moved = fresh.circuitLayers > old.circuitLayers || fresh.cpuMacs < old.cpuMacs ||
                         fresh.bytes < old.bytes;
      if (fresh.roundedSums > old.roundedSums && fresh.cpuMacs >= old.cpuMacs) wasted.insert(place);
      if (moved && !wasted.contains(place) && !(option.steps.empty() && option.padded.empty()))
        options.push_back(std::move(option));
    }
  }

 private:
  size_t find(size_t layer) const {
    while (parents_[layer] != layer) layer = parents_[layer] = parents_[parents_[layer]];
    return layer;
  }
  void unite(size_t a, size_t b) { parents_[find(a)] = find(b); }

  void mark(const std::vector<size_t>& sources, bool matched) {
    for (const size_t source : sources) {
      changed_[source] = true;
      matched_[source] = matched_[source] || matched;
      unite(source, sources[0]);
    }
  }

  void count(const Placement& placement, const std::vector<size_t>& sources, const Target& target,
             std::map<size_t, Option>& byPlace, Cost Option::*cost) const {
    std::unordered_map<size_t, std::set<size_t>> placesAt;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] == kNone || !changed_[sources[i]]) continue;
      (byPlace[find(sources[i])].*cost).add(placement.layers[i], target);
      for (const size_t tensor : placement.layers[i].tensors)
        placesAt[tensor].insert(find(sources[i]));
    }
    for (const Placement::Transfer& transfer : placement.transfers) {
      for (const size_t place : placesAt[transfer.number])
        (byPlace[place].*cost).bytes += transfer.bytes;
    }
  }

  const Placement& base_;
  const Trial& trial_;
  /// These three are by the model's layers, and the last by the trial's.
  mutable std::vector<size_t> parents_;
  std::vector<bool> changed_;
  std::vector<bool> matched_;
  std::vector<size_t> sourceOf_;
};

class Explorer {
 public:
  Explorer(const Placement& base, const Target& target, const Outlook& outlook,
           const std::vector<Move>& moves)
      : base_(base), target_(target), outlook_(outlook), moves_(moves) {
    for (const Placement::Layer& layer : base.layers) {
      index_.emplace(layer.name, index_.size());
      simplest_.push_back({layer.macs > 0 ? kNone : 1});
    }
  }

  Options run(const Model& model) {
    Model sketch = model.clone();
    for (GraphNode& node : sketch.graph.nodes()) {
      node.origins.clear();
      node.rewrittenBy.clear();
      node.madeBy = nullptr;
    }
    Placement placement = place(sketch, target_, outlook_);
    queue_.push_back({std::make_shared<Model>(std::move(sketch)), {}, std::move(placement)});
    judgePadded(queue_[0]);
    for (; !queue_.empty(); queue_.pop_front()) extend(queue_.front());
    return std::move(options_);
  }

 private:
  /// What has become of one of the model's layers.
  struct Offspring {
    size_t layers = 0;
    double macs = 0;
    double cpuMacs = 0;

    /// Many pieces are worth a way to the circuit with far fewer zeros to multiply.
    bool outgrows(const Offspring& other) const {
      const bool isPromising = cpuMacs > 0 && 8 * macs < other.macs;
      return other.layers != kNone && layers > 2 * other.layers + 2 && !isPromising;
    }
  };

  std::vector<Offspring> offspringIn(const Trial& trial) const {
    std::vector<Offspring> offspring(base_.layers.size());
    for (const Placement::Layer& layer : trial.placement.layers) {
      for (const size_t source : sourcesOf(layer.name, layer.origins, index_)) {
        ++offspring[source].layers;
        offspring[source].macs += layer.macs;
        if (layer.unit == kCpu) offspring[source].cpuMacs += layer.macs;
      }
    }
    return offspring;
  }

  /// The layers on the CPU; after a step, only those that it made or that are beside these. It
  /// gives up on a layer that has outgrown what another sequence made of it.
  std::unordered_set<std::string> focusOf(const Trial& trial) const {
    const RuleId last = trial.steps.empty() ? nullptr : moves_[trial.steps.back().move].rule.id();
    std::unordered_set<size_t> near;
    for (const Placement::Layer& layer : trial.placement.layers) {
      if (layer.madeBy == last) near.insert(layer.tensors.begin(), layer.tensors.end());
    }
    const std::vector<Offspring> offspring = offspringIn(trial);
    const auto isOvergrown = [&](size_t source) {
      return offspring[source].outgrows(simplest_[source]);
    };
    std::unordered_set<std::string> focus;
    for (const Placement::Layer& layer : trial.placement.layers) {
      if (std::ranges::any_of(sourcesOf(layer.name, layer.origins, index_), isOvergrown)) continue;
      const auto isNear = [&](size_t tensor) { return near.contains(tensor); };
      // A neighbour with MACs has sequences of its own.
      const bool follows =
          layer.madeBy == last || (layer.macs == 0 && std::ranges::any_of(layer.tensors, isNear));
      if (layer.unit == kCpu && !layer.intended && !outlook_.sizes.keepsInFloat(layer.name) &&
          follows)
        focus.insert(layer.name);
    }
    return focus;
  }

  void extend(const Trial& trial) {
    const std::unordered_set<std::string> focus = focusOf(trial);
    std::optional<Model> sketch;
    for (size_t move = 0; move < moves_.size() && !focus.empty(); ++move) {
      if (options_.sequences >= kMostSequences) return;
      if (!sketch) sketch = trial.model->clone();
      Trial::Applied step = apply(move, *sketch, focus);
      if (step.matches.empty()) continue;
      Trial next{std::make_shared<Model>(std::move(*sketch)), trial.steps};
      sketch.reset();
      next.steps.push_back(std::move(step));
      next.placement = place(*next.model, target_, outlook_);
      judge(next);
      judgePadded(next);
      if (next.steps.size() < kLongestSequence) queue_.push_back(std::move(next));
    }
  }

  Trial::Applied apply(size_t move, Model& sketch,
                       const std::unordered_set<std::string>& focus) const {
    const rules::UserRule& rule = moves_[move].rule;
    std::unordered_map<std::string, std::vector<size_t>> sources;
    const auto takes = [&](const Layers& match) {
      const auto isFocus = [&](const Node* node) {
        return focus.contains(node->name()) || GraphNode::of(*node).madeBy == rule.id();
      };
      const auto isKept = [&](const Node* node) {
        return isMeantForCpu(*node, target_) || outlook_.sizes.keepsInFloat(node->name());
      };
      if (std::ranges::none_of(match, isFocus) || std::ranges::any_of(match, isKept)) return false;
      for (const Node* node : match) {
        for (const size_t source : sourcesOf(node->name(), GraphNode::of(*node).origins, index_))
          sources[match[0]->name()].push_back(source);
      }
      return true;
    };
    Trial::Applied step{move};
    for (const auto& site : rules::applyRule(rule, sketch, {takes, true}).sites)
      step.matches.emplace_back(site[0], sources[site[0]]);
    return step;
  }

  /// Padding ends any sequence that it helps. It is only planned here.
  void judgePadded(const Trial& trial) {
    Trial padded{trial.model, trial.steps};
    for (const Placement::Layer& layer : trial.placement.layers) {
      if (layer.paddable && !outlook_.padded.contains(layer.name)) padded.padded.insert(layer.name);
    }
    if (padded.padded.empty()) return;
    Outlook outlook = outlook_;
    outlook.padded.insert(padded.padded.begin(), padded.padded.end());
    padded.placement = place(*trial.model, target_, outlook);
    judge(padded);
  }

  void judge(const Trial& trial) {
    ++options_.sequences;
    const std::vector<Offspring> offspring = offspringIn(trial);
    for (size_t i = 0; i < offspring.size(); ++i) {
      if (offspring[i].cpuMacs == 0 && offspring[i].layers < simplest_[i].layers)
        simplest_[i] = offspring[i];
    }
    Places places(base_, index_, trial);
    places.joinNeighbours(false);
    places.addOptions(target_, moves_, options_.single);
    places.joinNeighbours(true);
    places.addOptions(target_, moves_, options_.joint);
  }

  const Placement& base_;
  const Target& target_;
  const Outlook& outlook_;
  const std::vector<Move>& moves_;
  Index index_;
  /// For each of the model's layers: the fewest that have done its work with no MACs on the CPU.
  std::vector<Offspring> simplest_;
  std::deque<Trial> queue_;
  Options options_;
};

}  // namespace

std::vector<std::string> Option::ruleNames(const std::vector<Move>& moves) const {
  std::vector<std::string> names;
  names.reserve(steps.size() + 1);
  for (const Step& step : steps) names.push_back(moves[step.move].name);
  if (!padded.empty()) names.emplace_back(kPadChannels);
  return names;
}

Options explore(const Model& model, const Placement& placement, const Target& target,
                const Outlook& outlook, const std::vector<Move>& moves) {
  return Explorer(placement, target, outlook, moves).run(model);
}

}  // namespace ceras::fit
