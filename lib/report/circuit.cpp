#include <algorithm>
#include <map>

#include "report/outcome.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

using schedule::Cost;
using schedule::Fitting;
using schedule::Placement;

std::string cpuLine(const Placement::Layer& layer, double totalMacs) {
  std::string line = fmt::format("{}: CPU, {}", layer.name, layer.reason);
  if (layer.macs > 0) line += fmt::format("; {:.1f}% of MACs", 100 * layer.macs / totalMacs);
  if (!layer.hints.empty())
    line += fmt::format("; try {}{}", join(layer.hints, ", then "),
                        layer.hintIsApproximate ? " (approximate)" : "");
  return "  " + printable(line) + "\n";
}

/// Rules can make hundreds of like layers, which would bury those that the user can act on.
std::string cpuLines(const Placement& placement) {
  constexpr size_t kMostAlike = 10;
  std::string text;
  std::map<std::string, size_t> alike;
  for (const Placement::Layer& layer : placement.layers) {
    if (layer.unit != schedule::kCpu) continue;
    const bool minor = layer.macs == 0 && layer.hints.empty() && layer.isRewritten;
    if (!minor || ++alike[layer.reason] <= kMostAlike) text += cpuLine(layer, placement.totalMacs);
  }
  for (const auto& [reason, count] : alike) {
    if (count > kMostAlike)
      text += fmt::format("  and {} more, since {}; --report lists all\n", count - kMostAlike,
                          printable(reason));
  }
  return text;
}

/// One line for each reason, with the layer that costs most. The dearest reasons come first.
std::string briefCpuLines(const Placement& placement) {
  constexpr size_t kMostReasons = 4;
  struct Group {
    const Placement::Layer* dearest = nullptr;
    size_t count = 0;
    std::pair<double, double> cost;
  };
  std::map<std::string, Group> byReason;
  for (const Placement::Layer& layer : placement.layers) {
    if (layer.unit != schedule::kCpu) continue;
    Group& group = byReason[layer.reason];
    if (group.count++ == 0 ||
        std::pair(layer.ms, layer.macs) > std::pair(group.dearest->ms, group.dearest->macs))
      group.dearest = &layer;
    group.cost = {group.cost.first + layer.ms, group.cost.second + layer.macs};
  }
  std::vector<Group> groups;
  groups.reserve(byReason.size());
  for (const auto& entry : byReason) groups.push_back(entry.second);
  std::ranges::stable_sort(groups, std::greater(), &Group::cost);
  groups.resize(std::min(groups.size(), kMostReasons));
  std::string text;
  for (const Group& group : groups) {
    text += cpuLine(*group.dearest, placement.totalMacs);
    if (group.count > 1)
      text.insert(text.size() - 1, fmt::format("; and {} more like it", group.count - 1));
  }
  return text;
}

JsonTree spellPlacedLayer(const Placement::Layer& layer, bool timed) {
  JsonTree object{{"name", layer.name},
                  {"type", layer.type},
                  {"unit", layer.unit},
                  {"macs", std::round(layer.macs)},
                  {"ms", timed ? withDigits(6, layer.ms) : JsonTree()}};
  const bool isShared = timed && !layer.leader.empty() && layer.cpuMs > 0;
  addIfAny(object, {{"cpu_ms", isShared ? withDigits(6, layer.cpuMs) : JsonTree()},
                    {"chain", layer.leader},
                    {"reason", layer.reason},
                    {"hint", layer.hints.empty() ? "" : layer.hints[0]},
                    {"intended", layer.intended ? JsonTree(true) : JsonTree()},
                    {"fused_into", layer.host}});
  return object;
}

JsonTree spellTransfer(const Placement::Transfer& transfer) {
  return {{"tensor", transfer.tensor},
          {"to", transfer.toCircuit ? "circuit" : "cpu"},
          {"bytes", std::round(transfer.bytes)}};
}

JsonTree spellJob(const Placement::UnitCall& job) {
  const auto ends = [&](schedule::Side side) {
    return Ints{job.tile[side].first, job.tile[side].first + job.tile[side].count};
  };
  return {{"layer", job.layer},
          {"unit", job.unit},
          {"macs", std::round(job.macs)},
          {"bytes", job.bytes},
          {"weight_bytes", job.weightBytes},
          {"bus_bytes", job.busBytes},
          {"buffer_bytes", job.bufferBytes > 0 ? JsonTree(job.bufferBytes) : JsonTree()},
          {"images", ends(schedule::kImages)},
          {"channels", ends(schedule::kChannels)},
          {"rows", ends(schedule::kRows)}};
}

std::string changeText(const Cost& before, const Cost& after, bool timed) {
  return fmt::format("{}{} to {} MACs on the CPU, {} to {} bytes moved",
                     timed ? fmt::format("{:.3g} to {:.3g} ms, ", before.picoseconds / 1e9,
                                         after.picoseconds / 1e9)
                           : "",
                     withCommas(before.cpuMacs), withCommas(after.cpuMacs),
                     withCommas(before.bytes), withCommas(after.bytes));
}

JsonTree fittingJson(const Fitting& fitting) {
  const auto spellCost = [&](const Cost& cost) -> JsonTree {
    return {{"ms", fitting.timed ? withDigits(6, cost.picoseconds / 1e9) : JsonTree()},
            {"cpu_macs", std::round(cost.cpuMacs)},
            {"bytes", std::round(cost.bytes)}};
  };
  const auto spellWay = [&](const Fitting::Way& way) -> JsonTree {
    return {
        {"rules", way.rules}, {"before", spellCost(way.before)}, {"after", spellCost(way.after)}};
  };
  const auto spellChoice = [&](const Fitting::Choice& choice) {
    JsonTree object{{"layers", choice.layers}};
    object.update(spellWay(choice.chosen));
    object["rejected"] = jsonList(choice.rejected, spellWay);
    return object;
  };
  return {{"before", spellCost(fitting.before)},
          {"after", spellCost(fitting.after)},
          {"sequences", fitting.sequences},
          {"choices", jsonList(fitting.choices, spellChoice)}};
}

std::string fitSummary(const Fitting& fitting) {
  std::string text = fmt::format(
      "  --fit tried {} for {}; --explain has its choices\n",
      counted(fitting.sequences, "sequence"),
      fitting.timed ? "the least time" : "the fewest MACs on the CPU, then bytes moved");
  for (const auto& [rule, count] : fitting.counts)
    text += fmt::format("  --fit applied {} to {}\n", printable(rule), counted(count, "layer"));
  if (fitting.counts.empty()) return text;
  return text + fmt::format("  --fit went from {}\n",
                            changeText(fitting.before, fitting.after, fitting.timed));
}

std::string jobsLine(const Placement& placement) {
  std::set<std::string> layers;
  int64_t largest = 0;
  for (const Placement::UnitCall& job : placement.jobs) {
    layers.insert(job.layer);
    largest = std::max(largest, job.bytes);
  }
  if (largest == 0) return {};
  return fmt::format("  {} for {}: {} bytes on the bus, at most {} in one\n",
                     counted(placement.jobs.size(), "job"), counted(layers.size(), "chain"),
                     withCommas(placement.busBytes()), withCommas(static_cast<double>(largest)));
}

}  // namespace

std::string fittingText(const Fitting& fitting) {
  constexpr size_t kMostNamed = 3;
  std::string text = fitting.choices.empty() ? "--fit found no rule that pays.\n" : "--fit chose\n";
  for (const Fitting::Choice& choice : fitting.choices) {
    std::vector<std::string> names = choice.layers;
    names.resize(std::min(names.size(), kMostNamed));
    const size_t more = choice.layers.size() - names.size();
    text += fmt::format("  for {}{}\n", printable(join(names, ", ")),
                        more > 0 ? fmt::format(" and {} more", more) : "");
    const auto addWay = [&](std::string_view verdict, const Fitting::Way& way) {
      text += fmt::format("    {}{}: {}\n", verdict, printable(join(way.rules, ", then ")),
                          changeText(way.before, way.after, fitting.timed));
    };
    addWay("", choice.chosen);
    for (const Fitting::Way& way : choice.rejected) addWay("not ", way);
  }
  return text;
}

std::string placementText(const Outcome& outcome, bool brief) {
  const Placement& placement = *outcome.placement;
  std::string text = fmt::format("Placement on {}\n", printable(placement.target));
  if (outcome.fitting && !brief) text += fitSummary(*outcome.fitting);
  std::vector<std::string> units = placement.units;
  units.insert(units.end(), {std::string(schedule::kFree), std::string(schedule::kCpu)});
  for (std::string& unit : units)
    unit = fmt::format("{}: {}", printable(unit), counted(placement.countOn(unit), "layer"));
  // Rounded down, so that 100% means all.
  units.push_back(fmt::format("{:.1f}% of MACs are on the circuit",
                              static_cast<int>(1000 * placement.macShare()) / 10.0));
  text += "  " + join(units, brief ? "; " : "\n  ") + "\n";
  if (!placement.complete) text += "  Dynamic sizes are not counted; --input-shape fixes them.\n";
  text += jobsLine(placement);
  if (brief) return text;
  return text + fmt::format("  Crossing the boundary: {}, {} bytes\n",
                            counted(placement.transfers.size(), "tensor"),
                            withCommas(placement.transferBytes()));
}

std::string leftOnCpuText(const Placement& placement, bool brief) {
  if (placement.countOn(schedule::kCpu) == 0) return {};
  return "Left on the CPU\n" + (brief ? briefCpuLines(placement) : cpuLines(placement));
}

JsonTree placementJson(const Outcome& outcome) {
  const Placement& placement = *outcome.placement;
  const auto spellLayer = [&](const Placement::Layer& layer) {
    return spellPlacedLayer(layer, placement.totalMs.has_value());
  };
  const auto spellAdvice = [](const schedule::Advice& advice) -> JsonTree {
    return {{"key", advice.key}, {"change", advice.text}, {"ms", withDigits(6, advice.ms)}};
  };
  return {{"target", placement.target},
          {"mac_share", placement.macShare()},
          {"complete", placement.complete},
          {"counted_in", placement.countedIn.empty() ? JsonTree() : JsonTree(placement.countedIn)},
          {"transfer_bytes", std::round(placement.transferBytes())},
          {"bus_bytes", placement.busBytes()},
          {"estimate", estimateJson(placement)},
          {"advice", jsonList(placement.advice, spellAdvice)},
          {"fitted", outcome.fitting ? JsonTree(outcome.fitting->counts) : JsonTree::object()},
          {"fit", outcome.fitting ? fittingJson(*outcome.fitting) : JsonTree()},
          {"jobs", jsonList(placement.jobs, spellJob)},
          {"layers", jsonList(placement.layers, spellLayer)},
          {"transfers", jsonList(placement.transfers, spellTransfer)}};
}

}  // namespace ceras
