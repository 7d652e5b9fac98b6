#include "target/fit.hpp"

#include <unordered_map>

#include "rewrite/activations.hpp"
#include "rewrite/driver.hpp"

namespace ceras::target {
namespace {

/// MACs, then layers.
using CpuWork = std::pair<double, int>;

/// The work of each site. A new layer belongs to the site that it came from.
std::vector<CpuWork> workBySite(const Placement& placement,
                                const std::vector<std::vector<std::string>>& sites) {
  std::unordered_map<std::string, size_t> siteOf;
  for (size_t i = 0; i < sites.size(); ++i) {
    for (const std::string& name : sites[i]) siteOf[name] = i;
  }
  std::vector<CpuWork> work(sites.size());
  for (const Placement::Layer& layer : placement.layers) {
    const auto site = siteOf.find(layer.origins.empty() ? layer.name : *layer.origins.begin());
    if (site == siteOf.end() || layer.unit != kCpu) continue;
    work[site->second].first += layer.macs;
    ++work[site->second].second;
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
  rules::RuleLog log;
  const Pass pass = rules::passOf(rule, trial, log);
  PipelineObserver nobody;
  std::vector<PassRecord> records;
  runPipeline(trial, {{&pass}}, nobody, records);

  Gains gains;
  if (log.sites.empty()) return gains;
  const std::vector<CpuWork> old = workBySite(before, log.sites);
  const std::vector<CpuWork> fresh = workBySite(place(trial, target), log.sites);
  for (size_t i = 0; i < log.sites.size(); ++i) {
    if (!(fresh[i] < old[i])) continue;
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
    for (const rules::UserRule& rule : rules::parseRules(entry.json, name, split).rules) {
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
