#include "report/statistics.hpp"

#include "ir/contents.hpp"
#include "ops/activation.hpp"
#include "ops/bind.hpp"
#include "ops/infer.hpp"

namespace ceras {
namespace {

void countMacs(const Graph& graph, Statistics& statistics) {
  statistics.macs = 0;
  statistics.macsComplete = true;
  for (const GraphNode& node : graph.nodes()) {
    const std::optional<double> macs = macsOf(node);
    statistics.macs += macs.value_or(0);
    statistics.macsComplete = statistics.macsComplete && macs;
  }
}

}  // namespace

Statistics statisticsOf(const Graph& graph) {
  Statistics statistics;
  forEachTensor(graph, [&](const Tensor& tensor) {
    if (tensor.dtype() == DType::Int64 || tensor.dtype() == DType::Bool) return;
    statistics.parameters += static_cast<double>(tensor.size());
    statistics.parameterBytes += static_cast<double>(tensor.bytes().size());
  });
  forEachGraph(graph, [&](const Graph& nested) {
    for (const GraphNode& node : nested.nodes()) {
      if (node.is("Constant")) continue;
      ++statistics.layers;
      statistics.packed += unpacks(node) ? 1 : 0;
      ++statistics.layersByType[layerType(node)];
      if (ops::hasFusedActivation(node))
        ++statistics.fusedActivations[std::string(ops::infoOf(ops::fusedActivation(node)).name)];
    }
  });
  for (const GraphValue* input : graph.inputs()) statistics.overridable += input->fallback ? 1 : 0;
  countMacs(graph, statistics);
  if (!statistics.macsComplete) countMacs(withBatchOfOne(graph), statistics);
  return statistics;
}

}  // namespace ceras
