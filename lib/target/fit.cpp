#include "target/fit.hpp"

#include <unordered_map>

#include "rewrite/activations.hpp"

namespace ceras::target {
namespace {

struct Work {
  double cpuMacs = 0;
  int cpuLayers = 0;
  int otherLayers = 0;

  /// Merging layers that all stay on the CPU moves nothing.
  bool improvesOn(const Work& old) const {
    if (cpuMacs != old.cpuMacs) return cpuMacs < old.cpuMacs;
    return cpuLayers < old.cpuLayers && (cpuLayers == 0 || otherLayers > old.otherLayers);
  }
};

/// The work of each site. A new layer belongs to the site that it came from.
std::vector<Work> workBySite(const Placement& placement,
                             const std::vector<std::vector<std::string>>& sites) {
  std::unordered_map<std::string, size_t> siteOf;
  for (size_t i = 0; i < sites.size(); ++i) {
    for (const std::string& name : sites[i]) siteOf[name] = i;
  }
  std::vector<Work> work(sites.size());
  for (const Placement::Layer& layer : placement.layers) {
    const auto site = siteOf.find(layer.origins.empty() ? layer.name : *layer.origins.begin());
    if (site == siteOf.end()) continue;
    Work& own = work[site->second];
    own.cpuMacs += layer.unit == kCpu ? layer.macs : 0;
    ++(layer.unit == kCpu ? own.cpuLayers : own.otherLayers);
  }
  return work;
}

}  // namespace

Gains gainsOf(const rules::UserRule& rule, const Model& model, const Target& target) {
  Model trial = model.clone();
  for (GraphNode& node : trial.graph.nodes()) {
    node.origins.clear();
    node.rewrittenBy.clear();
  }
  const Placement before = place(trial, target);
  const rules::RuleLog log = rules::applyRule(rule, trial);

  Gains gains;
  if (log.sites.empty()) return gains;
  const std::vector<Work> old = workBySite(before, log.sites);
  const std::vector<Work> fresh = workBySite(place(trial, target), log.sites);
  for (size_t i = 0; i < log.sites.size(); ++i) {
    if (!fresh[i].improvesOn(old[i])) continue;
    gains.roots.insert(log.sites[i][0]);
    gains.layers.insert(log.sites[i].begin(), log.sites[i].end());
  }
  return gains;
}

void addHints(Placement& placement, const Model& model, const Target& target) {
  if (placement.countOn(kCpu) == 0) return;
  Model split = model.clone();
  splitActivations(split);
  for (const rules::LibraryEntry& entry : rules::library()) {
    const std::string name(entry.name);
    for (const rules::UserRule& rule : rules::rulesOf(entry, split).rules) {
      const Gains gains = gainsOf(rule, split, target);
      for (Placement::Layer& layer : placement.layers) {
        if (layer.unit == kCpu && layer.hint.empty() && gains.layers.contains(layer.name)) {
          layer.hint = name;
          layer.hintIsApproximate = rule.approximate;
        }
      }
    }
  }
}

}  // namespace ceras::target
