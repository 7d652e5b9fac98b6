#include "tool/job.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "formats/pending_model.hpp"
#include "report/html/facts.hpp"
#include "report/html/layout.hpp"
#include "report/html/page.hpp"
#include "rewrite/activations.hpp"
#include "rewrite/cut.hpp"
#include "rewrite/weights.hpp"
#include "rules/operators.hpp"
#include "support/memory.hpp"
#include "support/text.hpp"
#include "target/fit.hpp"
#include "tool/job_checks.hpp"
#include "verify/checked_run.hpp"
#include "verify/read_back.hpp"

namespace ceras {
namespace {

/// Whether a drawing that nobody asked for can go to `path` with no loss.
bool isFreeForDrawing(const std::string& path) {
  if (!fileExists(path)) return !isLink(path);
  if (isStream(path) || !isWritable(path)) return false;
  try {
    const auto file = InputFile::open(path);
    return file->text().empty() || isOurDot(file->text());
  } catch (const Error&) {
    return false;
  }
}

std::string staysText(const std::string& path) {
  return fmt::format("'{}' is yours, and stays as it is", path);
}

/// The files of one job. All are complete before any is put in place, so that a failure leaves
/// everything as it was.
class JobOutputs {
 public:
  JobOutputs(const Job& job, Optimized& done, const Progress& progress)
      : job_(job), done_(done), outcome_(done.outcome), progress_(progress) {}

  void write() {
    if (outcome_.failure.empty() && !job_.cppFolder.empty()) prepareProject();
    if (outcome_.failure.empty() && !job_.output.empty()) prepareModel();
    expectInputsUnchanged();
    prepare(job_.dot, [&] { return toDot(done_.after); });
    prepare(job_.dotBefore, [&] { return toDot(done_.before); });
    prepare(job_.report, [&] { return reportJson(outcome_); });
    prepare(job_.html, [&] { return html::reportPage(done_.before, done_.after, outcome_); });
    commit();
  }

 private:
  void prepareProject() {
    progress_("writing " + job_.cppFolder);
    const cpp::ProjectOptions options = projectOptionsOf(job_, done_);
    project_.emplace(job_.cppFolder, done_.model.files);
    for (std::string& warning :
         withContext([&] { return job_.input + ": --emit-cpp"; },
                     [&] { return cpp::addProject(done_.model, options, *project_); }))
      outcome_.warnings.push_back(std::move(warning));
  }

  void prepareModel() {
    progress_("writing " + job_.output);
    if (formatOfPath(job_.output) == Format::Onnx && ops::hasIntegerLayers(done_.model.graph)) {
      outcome_.notes.emplace_back(
          "ONNX rounds in its own way, so only Ceras JSON holds the circuit's integers bit for "
          "bit");
    }
    model_.emplace(done_.model, job_.output, job_.save);
    checkDiagnostics(job_, done_.model, model_->paths());
    try {
      if (job_.verify) readBack();
      outcome_.output = job_.output;
      if (!model_->warning().empty()) outcome_.warnings.push_back(model_->warning());
    } catch (const CheckFailed& failure) {
      outcome_.failure = fmt::format("what was written for '{}' is not the verified model: {}",
                                     job_.output, failure.what());
      outcome_.verification->status = Verification::Status::Failed;
      model_.reset();
      project_.reset();
    }
  }

  void readBack() {
    progress_("reading back " + job_.output);
    expectSavedAs(done_.model, model_->gather(), job_.save, outcome_.verification->samples);
  }

  void prepare(const std::string& path, const std::function<std::string()>& contents) {
    if (path.empty()) return;
    diagnostics_.emplace_back(path).write(contents());
    diagnostics_.back().finish();
  }

  void commit() {
    std::vector<std::string>& written = outcome_.written;
    if (model_) {
      model_->commit();
      written = model_->paths();
    }
    try {
      for (OutputFile& file : diagnostics_) {
        file.commit();
        written.push_back(file.path());
      }
      if (!project_) return;
      project_->commit();
      for (const std::string& path : project_->written()) written.push_back(path);
      for (const std::string& path : project_->kept()) outcome_.warnings.push_back(staysText(path));
    } catch (const Error& error) {
      if (!model_) throw;
      // A failure would promise that the model is as it was.
      outcome_.warnings.emplace_back(error.what());
    }
  }

  const Job& job_;
  Optimized& done_;
  Outcome& outcome_;
  const Progress& progress_;
  /// Every run takes their locks in this order.
  std::optional<OutputFolder> project_;
  std::optional<PendingModel> model_;
  std::list<OutputFile> diagnostics_;
};

void runPasses(const Job& job, Model& model, const JobData& data, const target::Target* target,
               const Progress& progress, Outcome& outcome) {
  const auto& inputs = model.graph.inputs();
  const bool dynamic = std::any_of(inputs.begin(), inputs.end(),
                                   [](const Value* input) { return !input->type().isStatic(); });
  PassLog log{.warnings = outcome.warnings, .notes = outcome.notes};
  const quant::Arithmetic arithmetic = !job.arithmetic.empty()
                                           ? quant::Arithmetic::load(job.arithmetic)
                                       : target ? target->arithmetic
                                                : quant::Arithmetic();
  PassContext context{model,
                      target,
                      job.options,
                      log,
                      progress,
                      data.calibration ? &*data.calibration : nullptr,
                      data.samples ? &*data.samples : nullptr,
                      &arithmetic};
  std::optional<Model> source;
  Lineage lineage(model);
  if (data.calibration || data.samples) {
    context.source = &source.emplace(model.clone());
    context.lineage = &lineage;
  }
  try {
    if (outcome.failure = checkScoring(job, model, data); !outcome.failure.empty()) return;
    std::vector<Stage> stages = job.stages;
    const Pass rehearsal = rehearsalOfOutputs(job);
    const auto learning =
        std::ranges::find_if(stages, [](const Stage& stage) { return stage.at(0)->learns; });
    if (learning != stages.end()) {
      stages.insert(learning, {&rehearsal});
      data.readAhead(context.workers());
    }
    CheckedRun run = runChecked(stages, context, job.verify);
    outcome.verification = std::move(run.verification);
    outcome.failure = std::move(run.failure);
    outcome.passes = std::move(log.records);
    outcome.warnings = std::move(log.warnings);
    outcome.notes = std::move(log.notes);
    outcome.fitting = log.fitting;
    outcome.quantization = log.quantization;
    if (outcome.failure.empty()) data.measure(context, outcome);
  } catch (const OutOfMemory& purpose) {
    fail("{}: out of memory for {}{}", job.input, purpose.what(),
         context.source                        ? "; give smaller --samples, or fewer --threads"
         : dynamic || !job.inputShapes.empty() ? "; give a smaller --input-shape"
         : job.verify                          ? "; without --verify the model is not run"
                                               : "");
  }
}

void placeOnTarget(const Job& job, const Model& model, const target::Target& target,
                   Outcome& outcome) {
  outcome.placement = target::placeWithHints(model, target, outcome.fitting.get());
  for (const std::string& pattern : target.cpu) {
    const auto isNamed = [&](const Node& layer) { return isLike(layer.name(), pattern); };
    if (std::ranges::none_of(model.graph.nodes(), isNamed) &&
        pattern.find('*') == std::string::npos)
      outcome.warnings.push_back(
          fmt::format("the target's 'cpu' has '{}', which names no layer", pattern));
  }
  const auto isAstray = [](const auto& layer) {
    return layer.unit == target::kCpu && !layer.intended;
  };
  const auto& layers = outcome.placement->layers;
  const auto first = std::ranges::find_if(layers, isAstray);
  outcome.targetMissed = job.requireTarget && first != layers.end();
  if (!outcome.targetMissed) return;
  outcome.failure = fmt::format("--require-target: {} left on the CPU, first '{}': {}",
                                counted(std::ranges::count_if(layers, isAstray), "layer"),
                                first->name, first->reason);
}

}  // namespace

Optimized optimize(const Job& job, const OpRegistry& ops, Drawing drawing,
                   const Progress& progress) {
  CustomOperators custom;
  for (const std::string& path : job.operatorFiles) rules::loadOperators(path, ops, custom);
  Model model = loadModel(job.input, ops, custom);
  // No output may replace these either.
  model.files.insert(model.files.end(), job.operatorFiles.begin(), job.operatorFiles.end());
  model.files.insert(model.files.end(), job.ruleFiles.begin(), job.ruleFiles.end());
  if (fileExists(job.target)) model.files.push_back(job.target);
  if (fileExists(job.arithmetic)) model.files.push_back(job.arithmetic);
  if (job.freezeWeights)
    withContext([&] { return job.input; }, [&] { freezeWeights(model.graph); });
  fixInputShapes(model.graph, job.inputShapes, job.input);
  withContext([&] { return job.input; }, [&] { cutModel(model, job.cutInputs, job.cutOutputs); });
  Outcome outcome{.input = job.input};
  outcome.warnings = versionWarnings(model);
  if (!job.stages.empty() && model.opset() < kFirstOpset) {
    outcome.warnings.push_back(
        fmt::format("the model's opset is {}; only layers of opsets {} to {} are optimized",
                    model.opset(), kFirstOpset, kLastOpset));
  }
  const auto draw = [&](const Graph& graph, Drawing needed) {
    return drawing < needed                ? Diagram()
           : drawing == Drawing::Inspected ? html::inspectedDiagram(graph)
                                           : diagramOf(graph);
  };
  Diagram before;
  showJoined(model, [&](const Model& shown) {
    outcome.before = statisticsOf(shown.graph);
    before = draw(shown.graph, Drawing::Both);
  });
  const JobData data(job, model, outcome);
  checkRequest(job, model);
  if (job.unpackWeights) unpackWeights(model.graph);

  std::optional<target::Target> target;
  if (!job.target.empty()) target = target::loadTarget(job.target, model, outcome.warnings);
  runPasses(job, model, data, target ? &*target : nullptr, progress, outcome);
  if (target && outcome.failure.empty()) placeOnTarget(job, model, *target, outcome);
  Diagram after;
  showJoined(model, [&](const Model& shown) {
    outcome.after = statisticsOf(shown.graph);
    outcome.remarks = standingRemarks(shown, outcome.passes);
    if (drawing == Drawing::Inspected || !job.report.empty())
      outcome.changes = changesIn(shown.graph);
    after = draw(shown.graph, Drawing::After);
  });
  markChanges(before, after);
  if (outcome.placement) markUnits(after, *outcome.placement);
  if (drawing == Drawing::Inspected) html::markErrors(after, outcome.layerErrors);
  if (job.pictures) data.addPictures(model, outcome);
  std::vector<Sample> testInputs;
  if (data.samples && !data.samples->hasImages() && outcome.verification)
    testInputs = outcome.verification->samples;
  return {std::move(model),  std::move(target), std::move(outcome),
          std::move(before), std::move(after),  std::move(testInputs)};
}

cpp::ProjectOptions projectOptionsOf(const Job& job, const Optimized& done) {
  return {job.cppName, job.embedWeights, !job.noCpuCopy, done.target ? &*done.target : nullptr,
          done.testInputs};
}

Outcome runJob(Job job, const OpRegistry& ops, const Progress& progress) {
  const bool blocked = !job.dotIsNamed && !job.dot.empty() && !isFreeForDrawing(job.dot);
  const std::string inTheWay = blocked ? std::exchange(job.dot, "") : "";
  if (!job.html.empty()) html::requireGraphviz();
  const Drawing drawing = !job.html.empty()        ? Drawing::Inspected
                          : !job.dotBefore.empty() ? Drawing::Both
                          : !job.dot.empty()       ? Drawing::After
                                                   : Drawing::None;
  Optimized done = optimize(job, ops, drawing, progress);
  if (blocked)
    done.outcome.warnings.push_back(staysText(inTheWay) + "; --dot FILE draws the result");
  JobOutputs(job, done, progress).write();
  return std::move(done.outcome);
}

}  // namespace ceras
