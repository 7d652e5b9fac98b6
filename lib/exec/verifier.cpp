#include "exec/verifier.hpp"

#include <algorithm>

#include "ir/dtype.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

bool refusedInputs(const ModelRun& run) {
  return std::any_of(run.gaps.begin(), run.gaps.end(), [](const Gap& g) { return !g.unsupported; });
}

std::string blame(const GraphNode* layer) {
  if (!layer) return {};
  std::string text = fmt::format("; the first layer to differ is '{}'", layer->name());
  if (!layer->rewrittenBy.empty()) text += fmt::format(", from pass '{}'", layer->rewrittenBy);
  return text;
}

}  // namespace

Verifier::Verifier(const Model& model, std::vector<Sample> samples, Progress progress)
    : progress_(std::move(progress)), samples_(std::move(samples)), baseline_(model.graph.clone()) {
  runSource();
  baselineRun_ = source_;
  result_.samples = samples_.size();
  for (const Gap& gap : source_.gaps) result_.gaps.push_back(gap.message);
  for (size_t i = 0; i < source_.outputs.size(); ++i) {
    Verification::CheckedOutput output{baseline_.outputs()[i]->name()};
    const Tensors& values = source_.outputs[i];
    if (!values.empty() && compareResults(values, values, {}).vacuous) {
      result_.gaps.push_back(
          fmt::format("output '{}' is not finite on the test inputs", output.name));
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
  if (!samples_.empty()) {
    source_ = runModel(baseline_, samples_, {.observe = observe});
    return;
  }
  const auto& inputs = baseline_.inputs();
  const bool fixed = std::all_of(inputs.begin(), inputs.end(),
                                 [](const Value* input) { return input->type().isStatic(); });
  // A model with dynamic axes does not say which sizes it takes, so try the usual ones.
  using Sizes = std::pair<int64_t, int64_t>;
  for (const auto& [batch, size] : {Sizes{2, 64}, {1, 64}, {1, 48}, {1, 224}, {1, 3}}) {
    sightings_.clear();
    try {
      samples_ = seededSamples(baseline_, batch, size);
    } catch (const Unsupported& error) {
      source_ = {std::vector<Tensors>(baseline_.outputs().size()), {{error.what(), true}}};
      return;
    }
    source_ = runModel(baseline_, samples_, {.observe = observe});
    if (fixed || !refusedInputs(source_)) return;
  }
  source_.gaps.push_back({"no input size that was tried fits; give --input-shape or --samples"});
}

ModelRun Verifier::run(const Graph& graph, bool wide) {
  return runModel(graph, samples_,
                  {.wide = wide, .observe = [&](const Value& value, const Tensor&) {
                     progress_("running the model: " + value.name());
                   }});
}

// Runs of exact stages are compared by themselves, so an approximate stage cannot hide a mistake.
void Verifier::beforeStage(const Model& model, const Stage& stage) {
  const bool approximate =
      std::any_of(stage.begin(), stage.end(), [](const Pass* pass) { return pass->approximate(); });
  if (approximate != approximated_) advanceTo(model.graph);
}

void Verifier::beforeCommit(const PendingRewrite& rewrite) {
  progress_(fmt::format("checking {}: {}", rewrite.pass.name, rewrite.root.name()));
  const bool approximate = rewrite.rule.approximate;
  const RewriteVerdict verdict = checkRewrite(rewrite.patch, sightings_, approximate);
  result_.rewrites.push_back(
      {rewrite.pass.name, rewrite.rule.name, rewrite.root.name(), approximate, verdict});
  changed_ = true;
  approximated_ |= approximate;
  everApproximated_ |= approximate;
  if (!approximate) expectNoDifference(rewrite, verdict);
}

void expectNoDifference(const PendingRewrite& rewrite, const RewriteVerdict& verdict) {
  if (verdict.discrepancy.withinTolerance) return;
  fail<CheckFailed>("{} changes the result of {}: {}", nameOf(rewrite.pass, rewrite.rule),
                    rewrite.root.describe(), verdict.discrepancy.describe());
}

void Verifier::advanceTo(const Graph& graph) {
  if (!changed_) return;
  ModelRun now = run(graph, false);
  if (!approximated_) compareWithBaseline(graph, now);
  baseline_ = graph.clone();
  baselineRun_ = std::move(now);
  changed_ = approximated_ = false;
}

void Verifier::compareWithBaseline(const Graph& graph, const ModelRun& now) {
  const Tolerance tolerance = Tolerance::forModel(precisionOf(baseline_));
  std::optional<std::pair<ModelRun, ModelRun>> wide;
  for (size_t i = 0; i < result_.outputs.size(); ++i) {
    Verification::CheckedOutput& output = result_.outputs[i];
    if (!output.exact) continue;
    if (now.outputs[i].empty() || baselineRun_.outputs[i].empty()) {
      const std::vector<Gap>& gaps = now.gaps.empty() ? baselineRun_.gaps : now.gaps;
      if (refusedInputs(now) && !refusedInputs(baselineRun_))
        fail<CheckFailed>("output '{}' can no longer be computed: {}", output.name,
                          gaps[0].message);
      for (const Gap& gap : gaps) result_.gaps.push_back(gap.message);
      output.exact.reset();
      continue;
    }
    Discrepancy found = compareResults(now.outputs[i], baselineRun_.outputs[i], tolerance);
    if (!found.withinTolerance) {  // A deep model can amplify the evaluator's own rounding.
      if (!wide) wide.emplace(run(graph, true), run(baseline_, true));
      if (!wide->first.outputs[i].empty() && !wide->second.outputs[i].empty())
        found = compareResults(wide->first.outputs[i], wide->second.outputs[i], tolerance);
    }
    if (!found.withinTolerance || found.overall >= output.exact->overall) output.exact = found;
    if (!found.withinTolerance) {
      fail<CheckFailed>("output '{}' differs: {}{}", output.name, found.describe(),
                        blame(firstDifferingLayer(baseline_, graph, samples_)));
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
                                        [](const auto& one) { return one.verdict.gap.empty(); });
  using Status = Verification::Status;
  result_.status = !everyRewrite ? Status::Incomplete
                   : everyOutput ? Status::Passed
                                 : Status::PassedWithGaps;
}

}  // namespace ceras
