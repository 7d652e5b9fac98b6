#include "tool/job.hpp"

#include <list>

#include "emit/diagram.hpp"
#include "formats/npy.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

class ProgressObserver : public PipelineObserver {
 public:
  explicit ProgressObserver(const Progress& progress) : progress_(progress) {}
  void beforeCommit(const PendingRewrite& rewrite) override {
    progress_(rewrite.pass.name + ": " + rewrite.root.name());
  }

 private:
  const Progress& progress_;
};

/// Throws Error if two of the files to write are one, or if a diagnostic would replace an input.
void checkDestinations(const Job& job, const Model& model) {
  std::vector<std::string> taken;
  if (!job.output.empty()) {
    const OutputFile probe(job.output);  // A folder that cannot be written shows before the work.
    taken = {job.output, weightsPathOf(job.output)};
  }
  if (!job.samples.empty()) taken.push_back(job.samples);
  for (const std::string& path : {job.dot, job.dotBefore, job.report}) {
    if (path.empty() || path.starts_with("/dev/")) continue;
    refuseToOverwriteSource(model, path);
    for (const std::string& other : taken) {
      if (sameFile(path, other)) fail("'{}' is named for two different files", path);
    }
    taken.push_back(path);
  }
}

std::vector<Sample> loadSamples(const std::string& path, const Graph& graph) {
  if (path.empty()) return {};
  const auto file = InputFile::open(path);
  return withContext([&] { return path; }, [&] { return samplesFrom(graph, readArrays(file)); });
}

void rewriteAndCheck(const Job& job, Model& model, const Progress& progress, Outcome& outcome) {
  std::optional<Verifier> verifier;
  if (job.verify) verifier.emplace(model, loadSamples(job.samples, model.graph), progress);
  ProgressObserver plain(progress);
  try {
    withContext([&] { return job.input; },
                [&] {
                  runPipeline(model, job.stages,
                              verifier ? static_cast<PipelineObserver&>(*verifier) : plain,
                              outcome.passes);
                  if (verifier) verifier->finish(model);
                });
  } catch (const CheckFailed& failure) {
    outcome.failure = failure.what();
    forEachGraph(model.graph, [](Graph& graph) { graph.compact(); });
  }
  if (!verifier) return;
  outcome.verification = verifier->result();
  if (!outcome.failure.empty()) {
    outcome.verification->status = Verification::Status::Failed;
  } else if (outcome.verification->status == Verification::Status::Incomplete) {
    outcome.failure = "not every rewrite could be checked";
  }
}

}  // namespace

Outcome runJob(const Job& job, const OpRegistry& ops, const Progress& progress) {
  Model model = loadModel(job.input, ops);
  checkDestinations(job, model);
  if (!job.inputShapes.empty()) {
    withContext([&] { return job.input + ": --input-shape"; },
                [&] { fixInputShapes(model.graph, job.inputShapes); });
  }
  Outcome outcome{.input = job.input, .before = statisticsOf(model.graph)};
  if (!job.stages.empty() && (model.opset() < kFirstOpset || model.opset() > kLastOpset)) {
    outcome.warnings.push_back(
        fmt::format("the model's opset is {}; only layers of opsets {} to {} are optimized",
                    model.opset(), kFirstOpset, kLastOpset));
  }
  Diagram before = job.dotBefore.empty() ? Diagram() : diagramOf(model.graph);

  rewriteAndCheck(job, model, progress, outcome);
  outcome.after = statisticsOf(model.graph);
  outcome.remarks = standingRemarks(model, outcome.passes);
  if (outcome.failure.empty()) outcome.output = job.output;

  // The diagnostics are written before the model and put in place after it, so that a failure
  // in either leaves all files as they were.
  std::list<OutputFile> diagnostics;
  const auto prepare = [&](const std::string& path, const auto& contents) {
    if (path.empty()) return;
    diagnostics.emplace_back(path).write(contents());
    diagnostics.back().finish();
  };
  const Diagram after =
      job.dot.empty() && job.dotBefore.empty() ? Diagram() : diagramOf(model.graph);
  markChanges(before, after);
  prepare(job.dot, [&] { return toDot(after); });
  prepare(job.dotBefore, [&] { return toDot(before); });
  prepare(job.report, [&] {
    outcome.changes = changesIn(model.graph);
    return reportJson(outcome);
  });
  progress("writing " + outcome.output);
  if (!outcome.output.empty()) saveModel(model, job.output, job.save);
  try {
    for (OutputFile& file : diagnostics) file.commit();
  } catch (const Error& error) {
    if (outcome.output.empty()) throw;
    outcome.warnings.emplace_back(
        error.what());  // A failure would promise that the model is as it was.
  }
  return outcome;
}

}  // namespace ceras
