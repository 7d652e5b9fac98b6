#include "tool/run/measurement.hpp"

#include <algorithm>

#include "ir/dtype.hpp"
#include "schedule/placement.hpp"
#include "support/json_tree.hpp"
#include "support/stopwatch.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

double medianOf(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

struct Totals {
  explicit Totals(const Measurement& measurement) {
    for (const Measurement::Layer& layer : measurement.layers) {
      ms += layer.ms;
      macs += layer.macs;
      // What only relabels data still takes the CPU's time, if it takes any.
      if (layer.unit == schedule::kCpu || layer.unit == schedule::kFree) cpuMs += layer.ms;
    }
  }
  double share(double part) const { return ms > 0 ? part / ms : 0; }

  double ms = 0;
  double macs = 0;
  double cpuMs = 0;
};

std::string profileText(const Measurement& measurement) {
  constexpr size_t kWidest = 48;
  size_t nameWidth = 5;
  size_t typeWidth = 4;
  for (const Measurement::Layer& layer : measurement.layers) {
    nameWidth = std::max(nameWidth, std::min(layer.name.size(), kWidest));
    typeWidth = std::max(typeWidth, std::min(layer.type.size(), kWidest));
  }
  const Totals totals(measurement);
  std::string text;
  const auto addRow = [&](const Measurement::Layer& row) {
    const bool rated = row.macs > 0 && row.ms > 0;
    text += fmt::format(
        "{:<{}}  {:<{}} {:>9.3f} {:>5.1f}% {:>14} {:>7}  {}", printable(row.name), nameWidth,
        printable(row.type), typeWidth, row.ms, 100 * totals.share(row.ms), withCommas(row.macs),
        rated ? fmt::format("{:.1f}", row.macs / row.ms / 1e6) : "", printable(row.unit));
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  };
  text =
      fmt::format("{:<{}}  {:<{}} {:>9} {:>6} {:>14} {:>7}{}\n", "layer", nameWidth, "type",
                  typeWidth, "ms", "share", "MACs", "GMAC/s", measurement.placed ? "  unit" : "");
  std::map<std::string, Measurement::Layer> byType;
  for (const Measurement::Layer& layer : measurement.layers) {
    addRow(layer);
    byType[layer.type].macs += layer.macs;
    byType[layer.type].ms += layer.ms;
  }
  text += '\n';
  for (const auto& [type, sum] : byType) addRow({"all", type, {}, sum.macs, sum.ms});
  addRow({"total", {}, {}, totals.macs, totals.ms});
  if (measurement.placed) {
    text += fmt::format("\nLeft on the CPU: {:.1f}% of the time, {:.3f} of {:.3f} ms\n",
                        100 * totals.share(totals.cpuMs), totals.cpuMs, totals.ms);
  }
  return text + '\n';
}

std::string previewOf(const Tensor& tensor) {
  constexpr int64_t kShown = 8;
  if (!isNumeric(tensor.dtype())) return "";
  std::vector<std::string> values;
  for (const double value : tensor.part(0, std::min(tensor.size(), kShown)).values<double>())
    values.push_back(fmt::format("{:.6g}", value));
  if (tensor.size() > kShown) values.emplace_back("...");
  return " = " + join(values, ", ");
}

}  // namespace

Measurement measure(Session& session, const Tensors& inputs, int repeat, bool profile) {
  Measurement result{.device = session.device(),
                     .activationBytes = session.activationBytes(),
                     .profiled = profile};
  Tensors outputs = repeat > 1 ? session.run(inputs, {}) : Tensors();
  for (int round = 0; round < repeat; ++round) {
    Stopwatch watch;
    outputs = session.run(inputs, {});
    result.ms.push_back(watch.lap() * 1e3);
  }
  std::sort(result.ms.begin(), result.ms.end());
  for (const Tensor& output : outputs) result.outputs.push_back({"", output.type(), output});

  std::vector<std::vector<double>> times(session.layers().size(),
                                         std::vector<double>(profile ? repeat : 1));
  for (int round = 0; profile && round < repeat; ++round)
    session.run(inputs,
                {[&](size_t layer, double seconds) { times[layer][round] += seconds * 1e3; }});
  for (size_t i = 0; i < times.size(); ++i) {
    const plan::Layer& layer = session.layers()[i];
    result.layers.push_back(
        {layer.name, layer.type, layer.unit, layer.macs, medianOf(times[i]), layer.dispatches});
  }
  return result;
}

std::string measurementText(const Measurement& measurement) {
  std::string text = measurement.profiled ? profileText(measurement) : "";
  for (const auto& [name, type, first] : measurement.outputs)
    text += fmt::format("{}: {}{}\n", printable(name), type.str(), previewOf(first));
  if (measurement.samples > 0)
    text += fmt::format("{} in {:.2f} s; the first batch alone: ",
                        counted(measurement.samples, "sample"), measurement.seconds);
  const std::vector<double>& ms = measurement.ms;
  text += fmt::format("{:.3f} ms on {}", medianOf(ms), printable(measurement.device));
  if (ms.size() == 1) return text + " (one cold run; --repeat gives a median)\n";
  return text +
         fmt::format(" (median of {}, from {:.3f} to {:.3f})\n", ms.size(), ms.front(), ms.back());
}

std::string measurementJson(const Measurement& measurement) {
  const Totals totals(measurement);
  const auto spellOutput = [](const Measurement::Output& output) -> JsonTree {
    return {
        {"name", output.name}, {"dtype", nameOf(output.type.dtype)}, {"shape", output.type.dims()}};
  };
  const auto spellLayer = [](const Measurement::Layer& layer) {
    JsonTree object{{"name", layer.name},
                    {"type", layer.type},
                    {"ms", layer.ms},
                    {"macs", std::round(layer.macs)},
                    {"dispatches", layer.dispatches}};
    addIfAny(object, {{"unit", layer.unit}});
    return object;
  };
  JsonTree report{{"model", measurement.model},
                  {"device", measurement.device},
                  {"repeat", measurement.ms.size()},
                  {"median_ms", medianOf(measurement.ms)},
                  {"min_ms", measurement.ms.front()},
                  {"max_ms", measurement.ms.back()},
                  {"macs", std::round(totals.macs)},
                  {"activation_bytes", measurement.activationBytes},
                  {"outputs", jsonList(measurement.outputs, spellOutput)}};
  if (measurement.profiled) report["layers"] = jsonList(measurement.layers, spellLayer);
  if (measurement.placed) report["cpu_time_share"] = totals.share(totals.cpuMs);
  return jsonFile(report);
}

}  // namespace ceras
