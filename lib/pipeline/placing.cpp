#include "pipeline/placing.hpp"

#include <algorithm>

#include "fit/fit.hpp"
#include "ops/facts.hpp"
#include "ops/integer.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

std::vector<schedule::Advice> adviceOn(const Model& model, const target::Target& target,
                                       const quant::SizeModel& sizes,
                                       const schedule::Placement& placement,
                                       const schedule::Fitting* fitting) {
  constexpr double kLeastShare = 1e-3;
  std::vector<schedule::Advice> advice;
  if (!placement.totalMs) return advice;
  for (const schedule::Change& change : schedule::changesTo(target)) {
    const double total = *placement.totalMs;
    double ms = total - schedule::place(model, change.target, {sizes}).totalMs.value_or(total);
    if (fitting && fitting->savings.contains(change.key))
      ms = std::max(ms, fitting->savings.at(change.key));
    if (ms > kLeastShare * total) advice.push_back({change.key, change.text, ms});
  }
  std::ranges::stable_sort(advice, std::greater(), &schedule::Advice::ms);
  return advice;
}

}  // namespace

std::optional<target::Target> targetOf(const Job& job, Model& model,
                                       std::vector<std::string>& warnings) {
  if (job.target.empty()) return std::nullopt;
  target::Target target = target::loadTarget(job.target, model, warnings, job.targetChanges);
  if (!job.trace.empty() && !target.isTimed())
    fail("{}: --trace needs the target's clock_mhz, and a unit's macs_per_cycle", job.target);
  if (!job.quantize && !job.arithmetic.empty())
    target.arithmetic = quant::Arithmetic::load(job.arithmetic);
  target.isRequired = job.requireTarget;
  std::ranges::copy(target.files, std::back_inserter(model.files));
  return target;
}

quant::SizeModel sizesFor(const Job& job, const Model& model, const target::Target* target,
                          const quant::Arithmetic& arithmetic) {
  const auto rounds = [](const Node& layer) { return ops::has(&layer, OpDef::MarksRounding); };
  const bool isEstimated = target && !target->arithmetic.name.empty() && job.cppFolder.empty() &&
                           std::ranges::none_of(model.graph.nodes(), rounds);
  return (job.quantize || isEstimated) && !ops::hasIntegerLayers(model.graph)
             ? quant::SizeModel(arithmetic, model, job.keepFloat)
             : quant::SizeModel();
}

void placeOnTarget(const Job& job, const Model& model, const target::Target& target,
                   Outcome& outcome) {
  const schedule::Fitting* fitting = outcome.fitting ? &*outcome.fitting : nullptr;
  const quant::SizeModel sizes = sizesFor(job, model, &target, target.arithmetic);
  outcome.placement = fit::placeWithHints(model, target, sizes, fitting);
  if (sizes.isOfIntegers()) outcome.placement->countedIn = target.arithmetic.name;
  outcome.placement->advice = adviceOn(model, target, sizes, *outcome.placement, fitting);
  for (const std::string& pattern : target.cpu) {
    const auto isNamed = [&](const Node& layer) { return isLike(layer.name(), pattern); };
    if (std::ranges::none_of(model.graph.nodes(), isNamed) &&
        pattern.find('*') == std::string::npos)
      outcome.warnings.push_back(
          fmt::format("the target's 'cpu' has '{}', which names no layer", pattern));
  }
  const auto isAstray = [](const auto& layer) {
    return layer.unit == schedule::kCpu && !layer.intended;
  };
  const auto& layers = outcome.placement->layers;
  const auto first = std::ranges::find_if(layers, isAstray);
  outcome.targetMissed = job.requireTarget && first != layers.end();
  if (!outcome.targetMissed) return;
  outcome.failure = fmt::format("--require-target: {} left on the CPU, first '{}': {}",
                                counted(std::ranges::count_if(layers, isAstray), "layer"),
                                first->name, first->reason);
}

}  // namespace ceras
