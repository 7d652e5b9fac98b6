#include "emit/statistics.hpp"

#include <algorithm>

#include "ir/contents.hpp"
#include "ops/activation.hpp"
#include "ops/bind.hpp"
#include "ops/infer.hpp"
#include "support/checked.hpp"

namespace ceras {
namespace {

void countMacs(const Graph& graph, Statistics& statistics) {
  for (const GraphNode& node : graph.nodes()) {
    if (node.body) countMacs(*node.body, statistics);
    if (!node.op() || !node.op()->macsPerElement) continue;
    const auto isStatic = [](const Value* value) { return !value || value->type().isStatic(); };
    if (!isStatic(node.output()) ||
        !std::all_of(node.inputs().begin(), node.inputs().end(), isStatic)) {
      statistics.macsComplete = false;
      continue;
    }
    const TensorType& result = node.output()->type();
    statistics.macs += node.op()->macsPerElement(callOf(node), {result}) *
                       static_cast<double>(product(result.dims()));
  }
}

void countMacsOfOneSample(const Graph& graph, Statistics& statistics) {
  Graph single = graph.clone();
  for (GraphValue* input : single.inputs()) {
    Declaration declared{input->type()};
    if (declared.type.rank() > 0 && !declared.type.dim(0).known()) declared.type.shape->front() = 1;
    input->declared = std::make_shared<const Declaration>(declared);
  }
  try {
    inferTypes(single);
  } catch (const Error&) {
    return;  // It does not take a batch of 1, so the count stays incomplete.
  }
  statistics.macs = 0;
  statistics.macsComplete = true;
  countMacs(single, statistics);
}

}  // namespace

Statistics statisticsOf(const Graph& graph) {
  Statistics statistics;
  forEachTensor(graph, [&](const Tensor& tensor) {
    if (tensor.dtype() != DType::Int64 && tensor.dtype() != DType::Bool)
      statistics.parameters += static_cast<double>(tensor.size());
  });
  forEachGraph(graph, [&](const Graph& nested) {
    for (const GraphNode& node : nested.nodes()) {
      if (node.is("Constant")) continue;
      ++statistics.layers;
      ++statistics.layersByType[layerType(node)];
      if (ops::hasFusedActivation(node))
        ++statistics.fusedActivations[std::string(ops::infoOf(ops::fusedActivation(node)).name)];
    }
  });
  countMacs(graph, statistics);
  if (!statistics.macsComplete) countMacsOfOneSample(graph, statistics);
  return statistics;
}

}  // namespace ceras
