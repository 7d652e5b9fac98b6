#include "tool/job_checks.hpp"

#include "formats/onnx/quantized.hpp"
#include "ops/raise_opset.hpp"
#include "passes.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

template <class Action>
void forProject(const Job& job, const Action& action) {
  if (!job.cppFolder.empty()) withContext([&] { return job.input + ": --emit-cpp"; }, action);
}

void checkDestinations(const Job& job, const Model& model) {
  if (job.output.empty()) return checkDiagnostics(job, model, {});
  if (!sameFile(model.files.at(0), job.output)) refuseToOverwriteSource(model, job.output);
  checkWritable(job.output);
  checkDiagnostics(job, model, {job.output, weightsPathOf(job.output)});
}

/// Writes the project of the model as it is now, and drops it. That finds a layer with no kernel
/// and a file that is in the way.
void rehearseProject(const Job& job, const Model& model, const data::Dataset* samples) {
  cpp::ProjectOptions options{job.cppName};
  if (samples && !samples->hasImages()) options.samples = samplesFrom(*samples);
  OutputFolder folder(job.cppFolder, model.files);
  cpp::addProject(model, options, folder);
}

}  // namespace

void checkDiagnostics(const Job& job, const Model& model, std::vector<std::string> taken) {
  for (const std::string& path : {job.dot, job.dotBefore, job.report, job.html}) {
    if (path.empty()) continue;
    refuseToOverwriteSource(model, path);
    for (const std::string& other : taken) {
      if (sameFile(path, other)) fail("'{}' is named for two different files", path);
    }
    checkWritable(path);
    if (!isStream(path)) taken.push_back(path);
  }
}

void checkRequest(const Job& job, const Model& model) {
  checkDestinations(job, model);
  forProject(job, [&] { cpp::checkProject(model.graph, job.cppName); });
  if (!job.cppFolder.empty()) OutputFolder(job.cppFolder, model.files);
  if (job.options.quantizes) {
    withContext([] { return "--quantize"; },
                [&] { passes::checkQuantizable(model.graph, !job.calibration.empty()); });
  } else if (job.save.qonnx && !ops::hasIntegerLayers(model.graph)) {
    fail("--qonnx needs a model with integer layers; add --quantize");
  }
}

std::string checkScoring(const Job& job, const Model& model, const JobData& data) {
  if (!data.samples || (!job.options.maxDrop && data.samples->labels().rarest.empty())) return {};
  std::string why = "the first output is not one row of scores for each sample";
  int64_t classes = 0;
  try {
    classes = classesOf(model, *data.samples);
  } catch (const Unsupported& error) {
    why = error.what();
  }
  const data::Labels& labels = data.samples->labels();
  if (classes > 0 && !labels.rarest.empty() && static_cast<int64_t>(labels.names) > classes)
    fail("{}: it names {} classes, and the model has {}; the rarest is {}", job.labels,
         labels.names, classes, labels.rarest);
  return classes > 0 || !job.options.maxDrop ? "" : "--max-drop cannot be checked: " + why;
}

Pass rehearsalOfOutputs(const Job& job) {
  return {.name = "rehearsal", .wholeModel = [&job](PassContext& context) {
            withContext(
                [] { return "--quantize"; },
                [&] { passes::checkKeepFloat(context.model.graph, job.options.keepFloat); });
            forProject(job, [&] { rehearseProject(job, context.model, context.samples); });
            if (!job.options.quantizes || formatOfPath(job.output) != Format::Onnx) return;
            const quant::Arithmetic& arithmetic = *context.arithmetic;
            const int64_t bits = std::max(arithmetic.activationBits, arithmetic.weightBits[0]);
            Model copy = context.model.clone();
            raiseOpset(copy, onnx::opsetForIntegers(bits > 8, job.save.qonnx));
          }};
}

}  // namespace ceras
