#include "pipeline/forecast.hpp"

#include "pipeline/placing.hpp"
#include "pipeline/stages.hpp"
#include "schedule/bands.hpp"
#include "support/hash.hpp"
#include "support/json_tree.hpp"

namespace ceras {
namespace {

void addLayers(const Graph& graph, Hasher& hasher) {
  for (const GraphNode& layer : graph.nodes()) {
    hasher.add(layer.describe()).add(layer.rewrittenBy);
    for (const Value* x : layer.inputs()) {
      if (!x) continue;
      hasher.add(x->name()).add(x->type().str());
      if (const Tensor& weight = x->constant()) hasher.add(asText(weight.bytes()));
    }
  }
}

}  // namespace

Forecast forecastOf(OpenJob& open, const Registry& registry, FileHashes& known,
                    const Progress& progress) {
  const Job& job = open.job;
  const target::Target* target = open.circuit();
  const double share = job.prune.value_or(1);
  Hasher weights;
  weights.add(open.fingerprint(known, share < 1));
  if (!target) return {std::nullopt, std::to_string(weights.digest())};
  Model& model = open.model;
  const quant::Arithmetic arithmetic = arithmeticOf(job, target);
  runStagesWithoutData(job, registry.passes, model, target, false, progress);
  // Apart from --prune, a target reaches the weights through the rules that fit the model to it,
  // through its arithmetic, and through the bands that it allows.
  addLayers(model.graph, weights);
  weights.add(jsonLine(arithmetic.json()));
  weights.add(schedule::bandLimits(model, *target, quant::SizeModel(arithmetic)));
  replaceEnds(job, model, open.outcome);
  const std::optional<double> ms =
      schedule::place(model, *target, {sizesFor(job, model, target, arithmetic)}).totalMs;
  return {ms ? std::optional(*ms * share) : std::nullopt, std::to_string(weights.digest())};
}

}  // namespace ceras
