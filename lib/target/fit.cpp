#include "target/fit.hpp"

#include <unordered_map>

#include "rewrite/context.hpp"
#include "rules/rule.hpp"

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

/// Where a rule pays.
struct Gains {
  /// The layers at which to apply it.
  std::set<std::string> roots;
  /// All layers of those matches.
  std::set<std::string> layers;
};

Gains gainsOf(const rules::UserRule& rule, const Model& model, const Target& target) {
  Model trial = model.clone();
  for (GraphNode& node : trial.graph.nodes()) {
    node.origins.clear();
    node.rewrittenBy.clear();
    if (node.outputs().size() == 1) node.result()->fused = false;  // It is a site by itself.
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

/// Ends because each application lowers the work on the CPU.
void fit(PassContext& context) {
  Model& model = context.model;
  for (bool moved = true; moved;) {
    moved = false;
    for (const rules::LibraryEntry& entry : rules::library()) {
      for (const rules::UserRule& rule : rules::rulesOf(entry, model).rules) {
        if (rule.approximate && !context.options.allowApproximate) continue;
        const Gains gains = gainsOf(rule, model, *context.target);
        if (gains.roots.empty()) continue;
        const size_t count =
            rules::applyRule(rule, model, *context.observer, context.log.records, &gains.roots)
                .sites.size();
        if (count > 0) context.log.fitted[std::string(entry.name)] += count;
        moved = moved || count > 0;
      }
    }
  }
}

}  // namespace

Pass fitPass() { return {.name = "fit", .wholeModel = fit}; }

Placement placeWithHints(const Model& model, const Target& target) {
  Placement placement = place(model, target);
  hideFusedActivations(placement);
  if (placement.countOn(kCpu) == 0) return placement;
  for (const rules::LibraryEntry& entry : rules::library()) {
    for (const rules::UserRule& rule : rules::rulesOf(entry, model).rules) {
      const Gains gains = gainsOf(rule, model, target);
      for (Placement::Layer& layer : placement.layers) {
        if (layer.unit == kCpu && layer.hint.empty() && gains.layers.contains(layer.name)) {
          layer.hint = entry.name;
          layer.hintIsApproximate = rule.approximate;
        }
      }
    }
  }
  return placement;
}

}  // namespace ceras::target
