#include <algorithm>

#include "report/outcome.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

using target::Placement;

std::string cpuLine(const Placement::Layer& layer, double totalMacs) {
  std::string line = fmt::format("{}: CPU, {}", layer.name, layer.reason);
  if (layer.macs > 0) line += fmt::format("; {:.1f}% of MACs", 100 * layer.macs / totalMacs);
  if (!layer.hint.empty())
    line += fmt::format("; try {}{}", layer.hint, layer.hintIsApproximate ? " (approximate)" : "");
  return "  " + printable(line) + "\n";
}

std::string spellPlacedLayer(const Placement::Layer& layer) {
  return JsonObject()
      .addText("name", layer.name)
      .addText("type", layer.type)
      .addText("unit", layer.unit)
      .add("macs", fmt::format("{:.0f}", layer.macs))
      .addTextIfAny("reason", layer.reason)
      .addTextIfAny("hint", layer.hint)
      .addTextIfAny("fused_into", layer.host)
      .str();
}

std::string spellTransfer(const Placement::Transfer& transfer) {
  return JsonObject()
      .addText("tensor", transfer.tensor)
      .addText("to", transfer.toCircuit ? "circuit" : "cpu")
      .add("bytes", fmt::format("{:.0f}", transfer.bytes))
      .str();
}

}  // namespace

std::string placementText(const Outcome& outcome) {
  const Placement& placement = *outcome.placement;
  std::string text = fmt::format("Placement on {}\n", printable(placement.target));
  for (const auto& [rule, count] : outcome.fitted)
    text += fmt::format("  --fit applied {} to {}\n", rule, counted(count, "layer"));
  std::vector<std::string> units = placement.units;
  units.insert(units.end(), {std::string(target::kFree), std::string(target::kCpu)});
  for (const std::string& unit : units)
    text += fmt::format("  {}: {}\n", printable(unit), counted(placement.countOn(unit), "layer"));
  // Rounded down, so that 100% means all.
  text += fmt::format("  {:.1f}% of MACs are on the circuit\n",
                      static_cast<int>(1000 * placement.macShare()) / 10.0);
  text += fmt::format("  Crossing the boundary: {}, {} bytes\n",
                      counted(placement.transfers.size(), "tensor"),
                      withCommas(placement.transferBytes()));
  std::vector<std::string> times;
  if (placement.circuitMs)
    times.push_back(fmt::format("{:.3g} ms on the circuit", *placement.circuitMs));
  if (placement.transferMs)
    times.push_back(fmt::format("{:.3g} ms of transfers", *placement.transferMs));
  if (!times.empty())
    text += fmt::format("  An estimate at peak rates, without the CPU's layers: {}\n",
                        join(times, " and "));
  if (!placement.complete) text += "  Dynamic sizes are not counted; --input-shape fixes them.\n";
  if (placement.countOn(target::kCpu) > 0) text += "Left on the CPU\n";
  for (const Placement::Layer& layer : placement.layers) {
    if (layer.unit == target::kCpu) text += cpuLine(layer, placement.totalMacs);
  }
  return text;
}

std::string placementJson(const Outcome& outcome) {
  const Placement& placement = *outcome.placement;
  const auto time = [](const std::optional<double>& ms) {
    return ms ? fmt::format("{:.6g}", *ms) : "null";
  };
  JsonObject fitted;
  for (const auto& [rule, count] : outcome.fitted) fitted.add(rule, std::to_string(count));
  return JsonObject()
      .addText("target", placement.target)
      .add("mac_share", jsonNumber(placement.macShare()))
      .add("complete", placement.complete ? "true" : "false")
      .add("transfer_bytes", fmt::format("{:.0f}", placement.transferBytes()))
      .add("estimate", JsonObject()
                           .add("circuit_ms", time(placement.circuitMs))
                           .add("transfer_ms", time(placement.transferMs))
                           .str())
      .add("fitted", fitted.str())
      .add("layers", jsonList(placement.layers, spellPlacedLayer, true))
      .add("transfers", jsonList(placement.transfers, spellTransfer, true))
      .str(true);
}

}  // namespace ceras
