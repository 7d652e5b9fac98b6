#include "verify/verifier.hpp"

#include <algorithm>
#include <cmath>

#include "ir/dtype.hpp"
#include "rewrite/activations.hpp"
#include "support/text.hpp"
#include "verify/compare_runs.hpp"

namespace ceras {
namespace {

bool isVacuous(const Tensors& values) {
  return !values.empty() && compareResults(values, values, {}).vacuous;
}

/// A model with dynamic axes does not say which sizes it takes, so these are the usual ones: a
/// batch and a side. The more axes share the side, the shorter it starts.
std::vector<std::pair<int64_t, int64_t>> sizesToTry(const Graph& graph) {
  constexpr double kFirstPositions = 0x1p12;
  constexpr double kMostPositions = 0x1p20;
  int64_t axes = 0;
  bool fixed = true;
  for (const Value* input : graph.inputs()) {
    const TensorType type = typeAsRead(*input);
    int64_t open = 0;
    for (int64_t axis = 1; axis < type.rank(); ++axis) open += type.dim(axis).known() ? 0 : 1;
    axes = std::max(axes, open);
    fixed = fixed && input->type().isStatic();
  }
  int64_t first = 64;
  while (first > 2 && std::pow(first, axes) > kFirstPositions) first /= 2;
  if (fixed) return {{1, first}};
  std::vector<std::pair<int64_t, int64_t>> sizes{{2, first}, {1, first}};
  for (const int64_t side : {32, 48, 64, 96, 224, 3}) {
    if (side != first && axes > 0 && std::pow(side, axes) <= kMostPositions)
      sizes.emplace_back(1, side);
  }
  return sizes;
}

std::string blame(const GraphNode* layer) {
  if (!layer) return {};
  std::string text = fmt::format("; the first layer to differ is '{}'", shownName(*layer));
  if (layer->isRewritten()) text += fmt::format(", from pass '{}'", layer->rewrittenBy);
  return text;
}

}  // namespace

Verifier::Verifier(const Model& model, std::vector<Sample> samples, Progress progress)
    : progress_(std::move(progress)), baseline_(model.graph.clone()) {
  result_.samples = std::move(samples);
  runSource();
  baselineRun_ = source_;
  result_.gaps = source_.gaps;
  sightings_ = withDeclaredSizes(std::move(sightings_), baseline_);
  for (size_t i = 0; i < source_.outputs.size(); ++i) {
    Verification::CheckedOutput output{baseline_.outputs()[i]->name()};
    const Tensors& values = source_.outputs[i];
    if (isVacuous(values)) {
      result_.gaps.push_back(
          {fmt::format("output '{}' is not finite on the test inputs", output.name), true,
           "not finite"});
      source_.outputs[i].clear();
    }
    if (!values.empty()) output.exact.emplace();
    result_.outputs.push_back(std::move(output));
  }
}

void Verifier::runSource() {
  const auto observe = [&](const Value& value, const Tensor& x) {
    constexpr int64_t kLargestKept = 4096;
    progress_("running the source model: " + value.name());
    const bool keep = !isFloat(x.dtype()) && x.size() <= kLargestKept;
    sightings_.try_emplace(value.name(), Sighting{x.type(), keep ? x : Tensor()});
  };
  if (!result_.samples.empty()) {
    source_ = runModel(baseline_, result_.samples, {.observe = observe});
    return;
  }
  const auto& inputs = baseline_.inputs();
  std::vector<Reach> reaches{Reach::Usual};
  if (std::any_of(inputs.begin(), inputs.end(),
                  [](const Value* input) { return isInteger(input->type().dtype); }))
    reaches.push_back(Reach::Bits);  // For a mask, or an index that was not seen to be one.
  const auto sizes = sizesToTry(baseline_);
  for (const auto& [batch, size] : sizes) {
    for (const Reach reach : reaches) {
      sightings_.clear();
      try {
        result_.samples = seededSamples(baseline_, batch, size, reach);
      } catch (const Unsupported& error) {
        source_ = {std::vector<Tensors>(baseline_.outputs().size()), {{error.what(), true}}};
        return;
      }
      source_ = runModel(baseline_, result_.samples, {.observe = observe});
      if (!source_.refusedInputs() &&
          (reach == reaches.back() ||
           std::none_of(source_.outputs.begin(), source_.outputs.end(), isVacuous)))
        return;
    }
  }
  if (sizes.size() > 1)
    source_.gaps.push_back({"no input size that was tried fits; give --input-shape or --samples"});
}

// Runs of exact stages are compared by themselves, so an approximate stage cannot hide a mistake.
void Verifier::beforeStage(const Model& model, const Stage& stage) {
  const bool approximate =
      std::any_of(stage.begin(), stage.end(), [](const Pass* pass) { return pass->approximate(); });
  if (approximate != approximated_) advanceTo(model.graph);
}

void Verifier::check(const PendingRewrite& rewrite) {
  progress_(fmt::format("checking {}: {}", rewrite.pass.name, rewrite.root.name()));
  const bool approximate = rewrite.rule.approximate;
  const RewriteVerdict verdict = checkRewrite(rewrite.patch, sightings_, rewrite.rule.effect());
  result_.rewrites.push_back(
      {rewrite.pass.name, rewrite.rule.name, rewrite.layer, approximate, verdict});
  if (!approximate) expectNoDifference(rewrite, verdict);
}

void Verifier::beforeCommit(const PendingRewrite& rewrite) {
  changed_ = true;
  approximated_ |= rewrite.rule.approximate;
  everApproximated_ |= rewrite.rule.approximate;
  check(rewrite);
}

void Verifier::beforeEdit(const Model& model, const Edit& edit) {
  const bool approximate = edit.effect == Effect::Approximation;
  if (approximate != approximated_) advanceTo(model.graph);
  const Pass pass{edit.pass};
  const Rule rule{.name = edit.rule, .keepsBits = edit.effect == Effect::Nothing};
  if (edit.prove) {
    edit.prove([&](Graph& graph, GraphNode& layer, Patch patch) {
      const std::string name = shownName(layer);
      check({pass, rule, layer, name, StagedPatch(model, graph, layer, std::move(patch))});
    });
  }
  changed_ = true;
  approximated_ = approximate;
  everApproximated_ |= approximate;
}

void expectNoDifference(const PendingRewrite& rewrite, const RewriteVerdict& verdict) {
  if (verdict.discrepancy.withinTolerance) return;
  fail<CheckFailed>("{} changes the result of {}: {}",
                    nameOf(rewrite.pass, rewrite.rule, rewrite.author), rewrite.root.describe(),
                    verdict.discrepancy.describe());
}

void Verifier::advanceTo(const Graph& graph) {
  if (!changed_) return;
  ModelRun now =
      runModel(graph, result_.samples, {.observe = [&](const Value& value, const Tensor&) {
                 progress_("running the model: " + value.name());
               }});
  if (!approximated_) compareWithBaseline(graph, now);
  baseline_ = graph.clone();
  baselineRun_ = std::move(now);
  changed_ = approximated_ = false;
}

void Verifier::compareWithBaseline(const Graph& graph, const ModelRun& now) {
  RunComparison comparison(baseline_, baselineRun_, graph, now, result_.samples);
  for (size_t i = 0; i < result_.outputs.size(); ++i) {
    Verification::CheckedOutput& output = result_.outputs[i];
    if (!output.exact) continue;
    const std::optional<Discrepancy> found = comparison.of(i);
    if (!found || !found->withinTolerance || found->overall >= output.exact->overall)
      output.exact = found;
    if (!found) {
      const std::vector<Gap>& gaps = now.gaps.empty() ? baselineRun_.gaps : now.gaps;
      result_.gaps.insert(result_.gaps.end(), gaps.begin(), gaps.end());
    } else if (!found->withinTolerance) {
      fail<CheckFailed>("output '{}' differs: {}{}", output.name, found->describe(),
                        blame(firstDifferingLayer(baseline_, graph, result_.samples)));
    }
  }
}

void Verifier::finish(const Model& model) {
  changed_ = true;  // Dead code goes without a rewrite.
  advanceTo(model.graph);
  bool everyOutput = true;
  for (size_t i = 0; i < result_.outputs.size(); ++i) {
    everyOutput = everyOutput && result_.outputs[i].exact;
    if (everApproximated_ && !source_.outputs[i].empty() && !baselineRun_.outputs[i].empty())
      result_.outputs[i].approximate =
          compareResults(baselineRun_.outputs[i], source_.outputs[i], {});
  }
  const bool everyRewrite = std::all_of(result_.rewrites.begin(), result_.rewrites.end(),
                                        [](const auto& one) { return !one.verdict.gap; });
  using Status = Verification::Status;
  result_.status = !everyRewrite ? Status::Incomplete
                   : everyOutput ? Status::Passed
                                 : Status::PassedWithGaps;
}

}  // namespace ceras
