#include "pipeline/stages.hpp"

#include <algorithm>

#include "fit/fit.hpp"
#include "passes.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/placing.hpp"
#include "pipeline/verdict.hpp"
#include "prune/prune.hpp"
#include "quant/prequantized.hpp"
#include "support/memory.hpp"
#include "support/text.hpp"
#include "verify/checked_run.hpp"

namespace ceras {
namespace {

/// What the stages of one job work with.
struct Stages {
  const Job& job;
  const PassRegistry& passes;
  const target::Target* target;
  const quant::Arithmetic& arithmetic;
  const passes::Learning& learning;

  void runSteps(Rewriter& rewriter) const {
    for (const Step& step : job.steps) runStep(step, rewriter);
    if (!job.pixelInput && !job.camera) return;
    const Pass fold = passes::foldPixelInput();
    rewriter.run({&fold});
  }

  /// The order of a job's rewrites stands here, and nowhere else.
  void run(Rewriter& rewriter, Outcome& outcome) const {
    runSteps(rewriter);
    if (job.prune) {
      rehearseOutputs(job, rewriter.model(), learning.samples, arithmetic);
      outcome.pruning = withContext([] { return "--prune"; }, [&] { return prune(rewriter); });
    }
    if (job.fit) outcome.fitting = fit(rewriter, true);
    if (job.quantize && target && learning.source)
      adviseOnTables(*learning.source, rewriter.model(), *target, rewriter.log.notes);
    if (job.recover || job.quantize)
      rehearseOutputs(job, rewriter.model(), learning.samples, arithmetic);
    if (job.recover)
      withContext([] { return "--recover"; }, [&] { passes::recover(rewriter, learning); });
    if (!job.quantize) return;
    const passes::QuantizeOptions options{arithmetic, job.keepFloat, job.maxDrop, job.recover,
                                          target};
    passes::Quantized done = withContext(
        [] { return "--quantize"; }, [&] { return passes::quantize(rewriter, learning, options); });
    outcome.quantization = std::move(done.layers);
    outcome.validation = std::move(done.validation);
  }

  void runStep(const Step& step, Rewriter& rewriter) const {
    if (step.kind == Step::Rules) {
      return fit::applyRules(step.name, rewriter, target,
                             sizesFor(job, rewriter.model(), target, arithmetic));
    }
    rewriter.run(step.kind == Step::Pass ? Stage{passes.find(step.name)} : exactPasses(passes));
  }

  learn::Pruning prune(Rewriter& rewriter) const {
    passes::PruneOptions options{*job.prune, target};
    if (target && target->isTimed()) {
      options.place = [&](Model model) {
        Rewriter later(model);
        if (job.fit) fit(later, false);
        later.finish();
        Outcome dropped;
        replaceEnds(job, model, dropped);
        return schedule::place(model, *target, {sizesFor(job, model, target, arithmetic)});
      };
    }
    return passes::prune(rewriter, learning, options);
  }

  /// It plans for the layers that --quantize will see, with the sizes that they will have.
  schedule::Fitting fit(Rewriter& rewriter, bool advises) const {
    const Model& model = rewriter.model();
    if (job.quantize && !quant::isQuantized(model.graph))
      passes::prepareForIntegers(rewriter, job.keepFloat);
    const quant::SizeModel sizes = sizesFor(job, model, target, arithmetic);
    return fit::fitModel(rewriter,
                         {*target, sizes, ruleFilesOf(job), job.allowApproximate, advises},
                         learning.workers.progress);
  }
};

}  // namespace

std::vector<std::string> ruleFilesOf(const Job& job) {
  std::vector<std::string> files = job.fitRules;
  for (const Step& step : job.steps) {
    // Or else it is the library's.
    if (step.kind == Step::Rules && fileExists(step.name)) files.push_back(step.name);
  }
  return files;
}

void replaceEnds(const Job& job, Model& model, Outcome& outcome) {
  if (job.camera) {
    const auto output = job.boxes ? std::nullopt : analysis::boxOutputOf(model.graph);
    if (output && output->kind == analysis::BoxOutput::Final)
      fail("{}: --camera: add --boxes, to have the model's boxes in the frame's pixels", job.input);
    withContext([&] { return job.input + ": --camera"; },
                [&] { passes::takeFrames(model, *job.camera, job.preprocessing); });
  }
  if (!job.boxes) return;
  withContext([&] { return job.input + ": --boxes"; },
              [&] { passes::endInBoxes(model, *job.boxes, job.camera.has_value()); });
  if (!outcome.quantization) return;
  std::set<std::string> names;
  for (const Node& layer : model.graph.nodes()) {
    if (isFloat(layer.output()->type().dtype)) names.insert(layer.name());
  }
  const auto isGone = [&](const auto& layer) { return !names.contains(layer.name); };
  std::erase_if(outcome.quantization->floats, isGone);
}

quant::Arithmetic arithmeticOf(const Job& job, const target::Target* target) {
  return !job.arithmetic.empty() ? quant::Arithmetic::load(job.arithmetic)
         : target                ? target->arithmetic
                                 : quant::Arithmetic();
}

void runStages(const Job& job, const PassRegistry& passes, Model& model, const JobData& data,
               const target::Target* target, const Progress& progress, Outcome& outcome) {
  const auto& inputs = model.graph.inputs();
  const bool dynamic = std::any_of(inputs.begin(), inputs.end(),
                                   [](const Value* input) { return !input->type().isStatic(); });
  const quant::Arithmetic arithmetic = arithmeticOf(job, target);
  Rewriter rewriter(model);
  rewriter.log = {.warnings = outcome.warnings, .notes = outcome.notes};
  std::optional<Model> source;
  if (data.calibration || data.samples) {
    source = model.clone();
    rewriter.keepLineage();
  }
  const passes::Learning learning{data.calibration ? &*data.calibration : nullptr,
                                  data.samples ? &*data.samples : nullptr,
                                  source ? &*source : nullptr,
                                  data.exam,
                                  {job.threads, progress},
                                  job.learns()};
  try {
    checkLabels(job, model, data);
    if (job.learns()) data.readAhead(learning.workers);
    CheckedRun run = runChecked(rewriter, {job.verifies(), learning.samples, progress}, [&] {
      Stages{job, passes, target, arithmetic, learning}.run(rewriter, outcome);
    });
    outcome.verification = std::move(run.verification);
    outcome.failure = std::move(run.failure);
    outcome.passes = std::move(rewriter.log.records);
    outcome.warnings = std::move(rewriter.log.warnings);
    outcome.notes = std::move(rewriter.log.notes);
    if (outcome.failure.empty()) data.measure(job, rewriter, learning, outcome);
  } catch (const OutOfMemory& purpose) {
    fail("{}: out of memory for {}{}", job.input, purpose.what(),
         source                                ? "; give smaller --samples, or fewer --threads"
         : dynamic || !job.inputShapes.empty() ? "; give a smaller --input-shape"
         : job.verify                          ? "; without --verify the model is not run"
                                               : "");
  }
}

std::optional<schedule::Fitting> runStagesWithoutData(const Job& job, const PassRegistry& passes,
                                                      Model& model, const target::Target* target,
                                                      bool advises, const Progress& progress) {
  const Exam exam;
  const passes::Learning learning{nullptr, nullptr, nullptr, exam, {job.threads, progress}, false};
  const quant::Arithmetic arithmetic = arithmeticOf(job, target);
  const Stages stages{job, passes, target, arithmetic, learning};
  Rewriter rewriter(model);
  stages.runSteps(rewriter);
  auto fitting = job.fit ? std::optional(stages.fit(rewriter, advises)) : std::nullopt;
  rewriter.finish();
  return fitting;
}

}  // namespace ceras
