// Runs a job, and writes its files.
#include <algorithm>
#include <filesystem>
#include <list>
#include <utility>

#include "formats/onnx/quantized.hpp"
#include "formats/pending_model.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/store.hpp"
#include "report/html/layout.hpp"
#include "report/html/page.hpp"
#include "support/json_tree.hpp"
#include "support/text.hpp"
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
    prepare(job_.report, [&] { return jsonFile(reportJson(outcome_)); });
    if (outcome_.placement)
      prepare(job_.trace, [&] { return jsonFile(traceJson(*outcome_.placement)); });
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
    if (job_.save.qonnx)
      std::ranges::move(onnx::qonnxWarnings(done_.model), std::back_inserter(outcome_.warnings));
    try {
      if (job_.verifies()) readBack();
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
      outcome_.project = std::filesystem::path(job_.cppFolder) / "";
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

}  // namespace

cpp::ProjectOptions projectOptionsOf(const Job& job, const Optimized& done) {
  return {job.cppName, job.embedWeights, !job.noCpuCopy, done.target ? &*done.target : nullptr,
          done.testInputs};
}

Outcome runJob(Job job, const Registry& registry, const Progress& progress) {
  checkJob(job, registry.passes);
  const bool blocked = !job.dotIsNamed && !job.dot.empty() && !isFreeForDrawing(job.dot);
  const std::string inTheWay = blocked ? std::exchange(job.dot, "") : "";
  const bool hasPage = !job.html.empty() || !job.store.empty();
  if (hasPage) html::requireGraphviz();
  const auto store = job.store.empty() ? std::nullopt : std::optional(Store(job.store));
  const Drawing drawing = hasPage                  ? Drawing::Inspected
                          : !job.dotBefore.empty() ? Drawing::Both
                          : !job.dot.empty()       ? Drawing::After
                                                   : Drawing::None;
  Optimized done = optimize(job, registry, drawing, progress);
  const std::vector<std::string> stored = store ? store->keep(done) : std::vector<std::string>();
  if (blocked)
    done.outcome.warnings.push_back(staysText(inTheWay) + "; --dot FILE draws the result");
  JobOutputs(job, done, progress).write();
  done.outcome.written.insert(done.outcome.written.end(), stored.begin(), stored.end());
  return std::move(done.outcome);
}

}  // namespace ceras
