// Quantization in the summary and in the report.
#include <algorithm>

#include "report/outcome.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

using quant::Quantization;

std::string floatLayersText(const std::vector<quant::FloatLayer>& floats) {
  std::map<std::string, size_t> counts;
  for (const quant::FloatLayer& layer : floats) ++counts[layer.reason];
  std::string text;
  for (const quant::FloatLayer& layer : floats) {
    const auto alike = counts.extract(layer.reason);
    if (!alike) continue;
    text += printable(fmt::format(
                "  in float: '{}'{}: {}", layer.name,
                alike.mapped() > 1 ? fmt::format(" and {} more", alike.mapped() - 1) : "",
                layer.reason)) +
            "\n";
  }
  return text;
}

std::string bandsText(const std::vector<quant::BandedLayer>& banded) {
  if (banded.empty()) return {};
  size_t bands = 0;
  for (const quant::BandedLayer& layer : banded) bands += layer.channels.size();
  return printable(fmt::format("  bands: {} cut into {}, first '{}' into {} channels",
                               counted(banded.size(), "layer"), bands, banded[0].name,
                               join(banded[0].channels, " + "))) +
         "\n";
}

JsonTree spellIntegerLayer(const Quantization::Layer& layer) {
  JsonTree object{{"name", layer.name},
                  {"type", layer.type},
                  {"bits", layer.grid.bits},
                  {"scale", shortest(layer.grid.scale)},
                  {"zero_point", layer.grid.zero},
                  {"result_harm", withDigits(3, layer.resultHarm)}};
  if (layer.weightBits == 0) return object;
  object.update(
      {{"weight_bits", layer.weightBits},
       {"weight_harm", withDigits(3, layer.weightHarm)},
       {"accumulator_bits_worst", layer.worstCaseBits},
       {"accumulator_bits_seen", layer.seenBits > 0 ? JsonTree(layer.seenBits) : JsonTree()},
       {"constrained", layer.constrained}});
  return object;
}

}  // namespace

std::string quantizationText(const Quantization& quantization) {
  std::map<int64_t, size_t> widths;
  int64_t worst = 0;
  int64_t seen = 0;
  for (const Quantization::Layer& layer : quantization.layers) {
    if (layer.weightBits > 0) ++widths[layer.weightBits];
    worst = std::max(worst, layer.worstCaseBits);
    seen = std::max(seen, layer.seenBits);
  }
  std::vector<std::string> parts;
  parts.reserve(widths.size());
  for (const auto& [bits, count] : widths)
    parts.push_back(fmt::format("{} of {} bits", counted(count, "layer"), bits));
  const quant::Arithmetic& arithmetic = quantization.arithmetic;
  return fmt::format(
             "Quantization{}: {} in integers\n"
             "  weights: {} bytes, where float32 takes {}; {}\n"
             "  accumulators: {} of {} bits in the worst case{}\n",
             arithmetic.name.empty() ? "" : ", " + arithmetic.name,
             counted(quantization.layers.size(), "layer"), withCommas(quantization.weightBytes),
             withCommas(quantization.weights * sizeof(float)), join(parts, ", "), worst,
             arithmetic.accumulatorBits,
             seen > 0 ? fmt::format(", and {} on the data", seen) : "") +
         bandsText(quantization.bands) + floatLayersText(quantization.floats);
}

JsonTree quantizationJson(const Quantization& quantization) {
  const auto spellFloat = [](const quant::FloatLayer& layer) -> JsonTree {
    return {{"name", layer.name}, {"type", layer.type}, {"reason", layer.reason}};
  };
  const auto spellBands = [](const quant::BandedLayer& layer) -> JsonTree {
    return {{"name", layer.name}, {"channels", layer.channels}};
  };
  return {{"arithmetic", quantization.arithmetic.json()},
          {"weight_bytes", std::round(quantization.weightBytes)},
          {"layers", jsonList(quantization.layers, spellIntegerLayer)},
          {"bands", jsonList(quantization.bands, spellBands)},
          {"float_layers", jsonList(quantization.floats, spellFloat)}};
}

}  // namespace ceras
