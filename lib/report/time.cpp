// The estimate, the advice and the trace of a placement.
#include <algorithm>

#include "report/outcome.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

using schedule::Placement;
using Event = schedule::Timeline::Event;

/// The one that is busy longest.
std::string boundOf(const Placement& placement) {
  const std::array<std::pair<double, const char*>, 3> parts{
      {{placement.circuitMs.value_or(0), "circuit"},
       {placement.transferMs.value_or(0), "bus"},
       {placement.cpuMs.value_or(0), "CPU"}}};
  return std::ranges::max_element(parts, {}, &std::pair<double, const char*>::first)->second;
}

/// Three digits, and never an exponent.
std::string figure(double number) {
  if (!(number > 0) || number >= 100) return withCommas(std::round(number));
  return fmt::format("{:.{}f}", number, 2 - static_cast<int>(std::floor(std::log10(number))));
}

std::string busyText(const Placement& placement) {
  std::vector<std::string> times;
  if (placement.circuitMs) times.push_back(figure(*placement.circuitMs) + " ms on the circuit");
  if (placement.transferMs) times.push_back(figure(*placement.transferMs) + " ms of transfers");
  if (placement.cpuMs) times.push_back(figure(*placement.cpuMs) + " ms on the CPU");
  return join(times, ", ");
}

std::string slowestText(const Placement& placement) {
  constexpr size_t kShown = 5;
  std::vector<const Placement::Layer*> layers;
  for (const Placement::Layer& layer : placement.layers) {
    if (layer.ms > 0) layers.push_back(&layer);
  }
  std::ranges::stable_sort(layers, std::greater(), &Placement::Layer::ms);
  layers.resize(std::min(layers.size(), kShown));
  std::string text = layers.empty() ? "" : "Slowest layers\n";
  for (const Placement::Layer* layer : layers)
    text += fmt::format("  {:>7} ms  {}, on {}\n", figure(layer->ms), printable(layer->name),
                        layer->unit == schedule::kCpu ? "the CPU" : printable(layer->unit));
  return text;
}

}  // namespace

std::string estimateText(const Placement& placement) {
  const std::string busy = busyText(placement);
  if (busy.empty()) return {};
  const std::string name = printable(placement.target);
  if (!placement.totalMs)
    return fmt::format("Estimate on {}: {}; the target lacks the rates for a total\n", name, busy);
  const double ms = *placement.totalMs;
  const std::string rate = ms > 0 ? fmt::format(", {} frames a second, bound by the {}",
                                                figure(1e3 / ms), boundOf(placement))
                                  : "";
  std::string text =
      fmt::format("Estimate on {}: {}{} ms{}\n", name, placement.complete ? "" : "over ",
                  figure(ms), placement.complete ? rate : "");
  text += fmt::format(
      "  {}{}{}\n", busy, placement.transferMs ? "" : ", and no transfer_mb_s for the bus",
      placement.countedIn.empty() ? "" : "; counted in " + printable(placement.countedIn));
  text += fmt::format("  CPU: {}, {}\n", printable(placement.cpuProfile), placement.cpuBasis);
  return text + slowestText(placement);
}

std::string adviceText(const Placement& placement, size_t count) {
  std::string text = placement.advice.empty() ? "" : "What a change to the circuit would save\n";
  for (size_t i = 0; i < std::min(count, placement.advice.size()); ++i)
    text +=
        fmt::format("  {:>7} ms  {}\n", figure(placement.advice[i].ms), placement.advice[i].text);
  return text;
}

JsonTree estimateJson(const Placement& placement) {
  JsonTree estimate{{"circuit_ms", withDigits(6, placement.circuitMs)},
                    {"transfer_ms", withDigits(6, placement.transferMs)}};
  if (!placement.cpuMs) return estimate;
  estimate.update({{"cpu_ms", withDigits(6, placement.cpuMs)},
                   {"total_ms", withDigits(6, placement.totalMs)},
                   {"cpu_profile", placement.cpuProfile},
                   {"cpu_basis", placement.cpuBasis}});
  if (placement.totalMs)
    estimate.update({{"cycles", std::llround(placement.cycles.value())},
                     {"bound", lowered(boundOf(placement))}});
  return estimate;
}

JsonTree traceJson(const Placement& placement) {
  constexpr std::array kKinds{"cpu", "start", "weights", "inputs", "compute", "results"};
  std::vector<std::string> tracks{"CPU", "bus"};
  tracks.insert(tracks.end(), placement.units.begin(), placement.units.end());
  JsonTree events = JsonTree::array();
  const auto addName = [&](const char* of, size_t track, const std::string& name) {
    events.push_back({{"name", of},
                      {"ph", "M"},
                      {"pid", 1},
                      {"tid", track},
                      {"args", {{"name", printable(name)}}}});
  };
  addName("process_name", 1, "Estimate on " + placement.target);
  for (size_t i = 0; i < tracks.size(); ++i) addName("thread_name", i + 1, tracks[i]);
  // In 1/1024 of a microsecond, so that a start and a duration add up to the end exactly.
  const auto microseconds = [](double ns) { return std::round(ns * 1.024) / 1024; };
  for (const Event& event : placement.timeline.events) {
    const auto track =
        event.kind <= Event::Start ? 1
        : event.kind != Event::Compute
            ? 2
            : 3 + (std::ranges::find(placement.units, placement.jobs[event.job].unit) -
                   placement.units.begin());
    const double start = microseconds(event.time.start);
    events.push_back({{"name", printable(event.layer)},
                      {"cat", kKinds.at(event.kind)},
                      {"ph", "X"},
                      {"ts", start},
                      {"dur", microseconds(event.time.end) - start},
                      {"pid", 1},
                      {"tid", track}});
    if (event.kind != Event::Cpu) events.back()["args"] = {{"job", event.job}};
  }
  return {{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events)}};
}

}  // namespace ceras
