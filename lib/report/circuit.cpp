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
std::string leftOnCpu(const Placement& placement) {
  constexpr size_t kMostAlike = 10;
  std::string text = "Left on the CPU\n";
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

JsonTree spellPlacedLayer(const Placement::Layer& layer) {
  JsonTree object{{"name", layer.name},
                  {"type", layer.type},
                  {"unit", layer.unit},
                  {"macs", std::round(layer.macs)}};
  addIfAny(object, {{"chain", layer.leader},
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
  double bytes = 0;
  int64_t largest = 0;
  for (const Placement::UnitCall& job : placement.jobs) {
    layers.insert(job.layer);
    bytes += static_cast<double>(job.bytes);
    largest = std::max(largest, job.bytes);
  }
  if (largest == 0) return {};
  return fmt::format("  {} for {}: {} bytes in all, at most {} in one\n",
                     counted(placement.jobs.size(), "job"), counted(layers.size(), "chain"),
                     withCommas(bytes), withCommas(static_cast<double>(largest)));
}

std::optional<double> totalMs(const Placement& placement) {
  if (!placement.cpuMs || !placement.circuitMs) return std::nullopt;
  return *placement.cpuMs + *placement.circuitMs + placement.transferMs.value_or(0);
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

std::string placementText(const Outcome& outcome) {
  const Placement& placement = *outcome.placement;
  std::string text = fmt::format("Placement on {}\n", printable(placement.target));
  if (outcome.fitting) text += fitSummary(*outcome.fitting);
  std::vector<std::string> units = placement.units;
  units.insert(units.end(), {std::string(schedule::kFree), std::string(schedule::kCpu)});
  for (const std::string& unit : units)
    text += fmt::format("  {}: {}\n", printable(unit), counted(placement.countOn(unit), "layer"));
  // Rounded down, so that 100% means all.
  text += fmt::format("  {:.1f}% of MACs are on the circuit\n",
                      static_cast<int>(1000 * placement.macShare()) / 10.0);
  text += jobsLine(placement);
  text += fmt::format("  Crossing the boundary: {}, {} bytes\n",
                      counted(placement.transfers.size(), "tensor"),
                      withCommas(placement.transferBytes()));
  std::vector<std::string> times;
  if (placement.circuitMs)
    times.push_back(fmt::format("{:.3g} ms on the circuit", *placement.circuitMs));
  if (placement.transferMs)
    times.push_back(fmt::format("{:.3g} ms of transfers", *placement.transferMs));
  if (placement.cpuMs) times.push_back(fmt::format("{:.3g} ms on the CPU", *placement.cpuMs));
  if (const auto total = totalMs(placement)) {
    text += fmt::format("  An estimate at peak rates: {:.3g} ms, of which {}\n", *total,
                        join(times, ", "));
  } else if (!times.empty()) {
    text += fmt::format("  An estimate at peak rates{}: {}\n",
                        placement.cpuMs ? "" : ", without the CPU's layers", join(times, " and "));
  }
  if (!placement.complete) text += "  Dynamic sizes are not counted; --input-shape fixes them.\n";
  return placement.countOn(schedule::kCpu) > 0 ? text + leftOnCpu(placement) : text;
}

JsonTree placementJson(const Outcome& outcome) {
  const Placement& placement = *outcome.placement;
  JsonTree estimate{{"circuit_ms", withDigits(6, placement.circuitMs)},
                    {"transfer_ms", withDigits(6, placement.transferMs)}};
  if (placement.cpuMs)
    estimate.update({{"cpu_ms", withDigits(6, placement.cpuMs)},
                     {"total_ms", withDigits(6, totalMs(placement))}});
  return {{"target", placement.target},
          {"mac_share", placement.macShare()},
          {"complete", placement.complete},
          {"transfer_bytes", std::round(placement.transferBytes())},
          {"estimate", estimate},
          {"fitted", outcome.fitting ? JsonTree(outcome.fitting->counts) : JsonTree::object()},
          {"fit", outcome.fitting ? fittingJson(*outcome.fitting) : JsonTree()},
          {"jobs", jsonList(placement.jobs, spellJob)},
          {"layers", jsonList(placement.layers, spellPlacedLayer)},
          {"transfers", jsonList(placement.transfers, spellTransfer)}};
}

}  // namespace ceras
