// Quantization in the summary and in the report.
#include <algorithm>

#include "report/outcome.hpp"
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

std::string spellIntegerLayer(const Quantization::Layer& layer) {
  JsonObject object;
  object.addText("name", layer.name)
      .addText("type", layer.type)
      .add("bits", std::to_string(layer.grid.bits))
      .add("scale", jsonNumber(layer.grid.scale))
      .add("zero_point", std::to_string(layer.grid.zero));
  if (layer.weightBits == 0) return object.str();
  return object.add("weight_bits", std::to_string(layer.weightBits))
      .add("accumulator_bits_worst", std::to_string(layer.worstCaseBits))
      .add("accumulator_bits_seen", layer.seenBits > 0 ? std::to_string(layer.seenBits) : "null")
      .add("constrained", layer.constrained ? "true" : "false")
      .str();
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
         floatLayersText(quantization.floats);
}

std::string quantizationJson(const Quantization& quantization) {
  const auto spellFloat = [](const quant::FloatLayer& layer) {
    return JsonObject()
        .addText("name", layer.name)
        .addText("type", layer.type)
        .addText("reason", layer.reason)
        .str();
  };
  return JsonObject()
      .add("arithmetic", quantization.arithmetic.json())
      .add("weight_bytes", fmt::format("{:.0f}", quantization.weightBytes))
      .add("layers", jsonList(quantization.layers, spellIntegerLayer, true))
      .add("float_layers", jsonList(quantization.floats, spellFloat, true))
      .str(true);
}

}  // namespace ceras
