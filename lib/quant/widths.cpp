#include "quant/widths.hpp"

#include <algorithm>

#include "analysis/linear.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras::quant {
namespace {

/// The bits that each layer's accumulator takes on the data, in the layers' order.
Ints seenBits(Model model, const Calibration& calibration) {
  constexpr size_t kMostBatches = 16;
  ops::exposeAccumulators(model.graph);
  Values accumulators;
  for (const GraphNode& node : model.graph.nodes()) {
    if (ops::hasAccumulator(node)) accumulators.push_back(node.output(1));
  }
  std::vector<size_t> batches = calibration.indices(false);
  batches.resize(std::min(batches.size(), kMostBatches));
  Ints bits(accumulators.size());
  calibration.observe(
      model, accumulators, batches, "measuring accumulators",
      [](size_t, size_t, const Tensor& sums) {
        int64_t magnitudes = 0;
        for (const int64_t sum : std::span(sums.data<int64_t>(), sums.size()))
          magnitudes |= sum < 0 ? ~sum : sum;
        return Tensor::ofInts({ops::bitsFor(0, magnitudes)});
      },
      [&](const Tensors& own) {
        for (size_t i = 0; i < bits.size(); ++i)
          bits[i] = std::max(bits[i], *own[i].data<int64_t>());
      });
  return bits;
}

}  // namespace

Quantization describeIntegers(const Model& model, const Calibration* calibration) {
  const Ints seen = calibration ? seenBits(model.clone(), *calibration) : Ints();
  Quantization result;
  size_t next = 0;
  for (const auto grids = ops::gridsOf(model.graph); const GraphNode& node : model.graph.nodes()) {
    if (node.outputs().empty() || !grids.contains(node.output())) continue;
    Quantization::Layer& layer = result.layers.emplace_back(
        Quantization::Layer{node.name(), node.type(), grids.at(node.output())});
    if (!ops::hasAccumulator(node)) continue;
    const OpCall call = callOf(node);
    const Ints bits = ops::worstCaseBits(analysis::LinearLayer::of(&node)->weightByOutput(),
                                         ops::scalingOf(call).bias, Grid::ofInput(call.attrs, 0));
    layer.weightBits = node.attrs().integer("weight_bits");
    layer.worstCaseBits = *std::max_element(bits.begin(), bits.end());
    layer.seenBits = seen.empty() ? 0 : seen[next++];
    result.weights += static_cast<double>(call.value(1).size());
    result.weightBytes += static_cast<double>(ceilDiv(call.value(1).size() * layer.weightBits, 8));
  }
  return result;
}

}  // namespace ceras::quant
