#include "tool/job.hpp"

#include <algorithm>
#include <list>

#include "emit/cpp/project.hpp"
#include "emit/html/facts.hpp"
#include "emit/html/layout.hpp"
#include "emit/html/page.hpp"
#include "rewrite/weights.hpp"
#include "rules/operators.hpp"
#include "support/text.hpp"
#include "target/fit.hpp"
#include "tool/pipeline.hpp"

namespace ceras {
namespace {

/// Throws Error if two of the files to write are one, or if a diagnostic would replace an input.
void checkDestinations(const Job& job, const Model& model) {
  std::vector<std::string> taken;
  if (!job.output.empty()) {
    const OutputFile probe(job.output);  // A folder that cannot be written shows before the work.
    taken = {job.output, weightsPathOf(job.output)};
  }
  if (!job.samples.empty()) taken.push_back(job.samples);
  for (const std::string& path : {job.dot, job.dotBefore, job.report, job.html}) {
    if (path.empty() || path.starts_with("/dev/")) continue;
    refuseToOverwriteSource(model, path);
    for (const std::string& other : taken) {
      if (sameFile(path, other)) fail("'{}' is named for two different files", path);
    }
    taken.push_back(path);
  }
}

void placeOnTarget(const Job& job, const Model& model, const target::Target& target,
                   Outcome& outcome) {
  outcome.placement = target::place(model, target);
  target::addHints(*outcome.placement, model, target);
  const size_t left = outcome.placement->countOn(target::kCpu);
  outcome.targetMissed = job.requireTarget && left > 0;
  if (!outcome.targetMissed) return;
  const auto& layers = outcome.placement->layers;
  const auto first = std::find_if(layers.begin(), layers.end(),
                                  [](const auto& layer) { return layer.unit == target::kCpu; });
  outcome.failure = fmt::format("--require-target: {} left on the CPU, first '{}': {}",
                                counted(left, "layer"), first->name, first->reason);
}

}  // namespace

Optimized optimize(const Job& job, const OpRegistry& ops, Drawing drawing,
                   const Progress& progress) {
  CustomOperators custom;
  for (const std::string& path : job.operatorFiles) rules::loadOperators(path, ops, custom);
  Model model = loadModel(job.input, ops, custom);
  // No output may replace these either.
  model.files.insert(model.files.end(), job.operatorFiles.begin(), job.operatorFiles.end());
  for (const Step& step : job.steps) {
    if (!step.rules.empty()) model.files.push_back(step.rules);
  }
  if (!job.target.empty()) model.files.push_back(job.target);
  checkDestinations(job, model);
  if (job.freezeWeights)
    withContext([&] { return job.input; }, [&] { freezeWeights(model.graph); });
  fixInputShapes(model.graph, job.inputShapes, job.input);
  Outcome outcome{.input = job.input, .before = statisticsOf(model.graph)};
  outcome.warnings = versionWarnings(model);
  if (!job.steps.empty() && model.opset() < kFirstOpset) {
    outcome.warnings.push_back(
        fmt::format("the model's opset is {}; only layers of opsets {} to {} are optimized",
                    model.opset(), kFirstOpset, kLastOpset));
  }
  const auto draw = [&](Drawing needed) {
    return drawing < needed                ? Diagram()
           : drawing == Drawing::Inspected ? html::inspectedDiagram(model.graph)
                                           : diagramOf(model.graph);
  };
  Diagram before = draw(Drawing::Both);
  if (job.unpackWeights) unpackWeights(model.graph);

  std::optional<target::Target> target;
  if (!job.target.empty()) target = target::loadTarget(job.target, model, outcome.warnings);
  runSteps(job, model, target ? &*target : nullptr, progress, outcome);
  if (target && outcome.failure.empty()) placeOnTarget(job, model, *target, outcome);
  outcome.after = statisticsOf(model.graph);
  outcome.remarks = standingRemarks(model, outcome.passes);
  if (drawing == Drawing::Inspected || !job.report.empty())
    outcome.changes = changesIn(model.graph);
  Diagram after = draw(Drawing::After);
  markChanges(before, after);
  if (outcome.placement) markUnits(after, *outcome.placement);
  return {std::move(model), std::move(target), std::move(outcome), std::move(before),
          std::move(after)};
}

Outcome runJob(const Job& job, const OpRegistry& ops, const Progress& progress) {
  if (!job.html.empty()) html::requireGraphviz();
  const Drawing drawing = !job.html.empty()        ? Drawing::Inspected
                          : !job.dotBefore.empty() ? Drawing::Both
                          : !job.dot.empty()       ? Drawing::After
                                                   : Drawing::None;
  Optimized done = optimize(job, ops, drawing, progress);
  const Model& model = done.model;
  Outcome& outcome = done.outcome;
  if (outcome.failure.empty()) outcome.output = job.output;

  std::optional<OutputFolder> project;
  if (!job.cppFolder.empty() && outcome.failure.empty()) {
    progress("writing " + job.cppFolder);
    const cpp::ProjectOptions options{job.embedWeights, done.target ? &*done.target : nullptr,
                                      loadSamples(job.samples, model.graph)};
    project.emplace(job.cppFolder, model.files);
    withContext([&] { return job.input + ": --emit-cpp"; },
                [&] { cpp::addProject(model, options, *project); });
  }

  // The diagnostics are written before the model and put in place after it, so that a failure
  // in either leaves all files as they were.
  std::list<OutputFile> diagnostics;
  const auto prepare = [&](const std::string& path, const auto& contents) {
    if (path.empty()) return;
    diagnostics.emplace_back(path).write(contents());
    diagnostics.back().finish();
  };
  prepare(job.dot, [&] { return toDot(done.after); });
  prepare(job.dotBefore, [&] { return toDot(done.before); });
  prepare(job.report, [&] { return reportJson(outcome); });
  prepare(job.html, [&] { return html::reportPage(done.before, done.after, outcome); });
  progress("writing " + outcome.output);
  if (!outcome.output.empty()) saveModel(model, job.output, job.save);
  try {
    for (OutputFile& file : diagnostics) file.commit();
    if (project) project->commit();
  } catch (const Error& error) {
    if (outcome.output.empty()) throw;
    outcome.warnings.emplace_back(
        error.what());  // A failure would promise that the model is as it was.
  }
  for (const std::string& path : project ? project->kept() : std::vector<std::string>())
    outcome.warnings.push_back(fmt::format("'{}' is yours, and stays as it is", path));
  return std::move(outcome);
}

}  // namespace ceras
