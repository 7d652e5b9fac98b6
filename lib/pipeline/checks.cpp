#include "pipeline/checks.hpp"

#include "eval/evaluator.hpp"
#include "formats/onnx/quantized.hpp"
#include "ops/raise_opset.hpp"
#include "ops/vision.hpp"
#include "pipeline/settings.hpp"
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

void checkJob(const Job& job, const PassRegistry& passes) {
  if (job.input.empty()) throw UsageError("no model was given");
  if (!job.output.empty() && !formatOfPath(job.output))
    fail<UsageError>("the output '{}' must end in .json or .onnx", job.output);
  for (const Step& step : job.steps) {
    if (step.kind == Step::Pass && !passes.find(step.name))
      fail<UsageError>("there is no pass '{}'", step.name);
  }
  const auto needs = [](const char* flag, bool given, const char* other, bool otherGiven) {
    if (given && !otherGiven) fail<UsageError>("{} requires {}", flag, other);
  };
  needs("--embed-weights", job.embedWeights, "--emit-cpp", !job.cppFolder.empty());
  needs("--name", !job.cppName.empty(), "--emit-cpp", !job.cppFolder.empty());
  needs("--no-cpu-copy", job.noCpuCopy, "--emit-cpp", !job.cppFolder.empty());
  needs("--no-cpu-copy", job.noCpuCopy, "--target", !job.target.empty());
  needs("--require-target", job.requireTarget, "--target", !job.target.empty());
  needs("--trace", !job.trace.empty(), "--target", !job.target.empty());
  needs("--set", !job.targetChanges.empty(), "--target", !job.target.empty());
  needs("--fit", job.fit, "--target", !job.target.empty());
  needs("--fit-rules", !job.fitRules.empty(), "--fit", job.fit);
  needs("--allow-approximate", job.allowApproximate, "--fit", job.fit);
  needs("--arithmetic", !job.arithmetic.empty(), "--quantize or --target",
        job.quantize || !job.target.empty());
  needs("--keep-float", !job.keepFloat.empty(), "--quantize", job.quantize);
  needs("--labels", !job.labels.empty(), "--samples", !job.samples.empty());
  needs("--max-drop", job.maxDrop.has_value(), "--samples or --calibration",
        !job.samples.empty() || !job.calibration.empty());
  needs("--task", job.task.has_value(), "--samples or --calibration",
        !job.samples.empty() || !job.calibration.empty());
  checkThreads(job.threads);
  if (job.boxes) checkBoxLimits(*job.boxes);
  if (!(job.maxDrop.value_or(0) >= 0))
    throw UsageError("--max-drop takes points of accuracy, from 0 up");
  if (!(job.prune.value_or(1) > 0 && job.prune.value_or(1) <= 1))
    throw UsageError(
        "--prune takes the share that is to be left, above 0 and up to 1, such as 0.75");
  if (job.prune && job.calibration.empty())
    throw UsageError("--prune needs --calibration PATH, such as a folder of a hundred images");
  if (job.recover && job.calibration.empty())
    throw UsageError("--recover needs --calibration PATH, such as a folder of a hundred images");
  const auto mayApproximate = [&](const Step& step) {
    return step.kind == Step::Rules ||
           (step.kind == Step::Pass && passes.find(step.name)->approximate());
  };
  if (!job.learns() && !job.calibration.empty() && !job.allowApproximate &&
      std::ranges::none_of(job.steps, mayApproximate))
    throw UsageError("nothing learns from --calibration; add --quantize, --prune or --recover");
  if (job.save.qonnx && formatOfPath(job.output) != Format::Onnx)
    throw UsageError("--qonnx needs an output that ends in .onnx");
}

void checkDiagnostics(const Job& job, const Model& model, std::vector<std::string> taken) {
  for (const std::string& path : {job.dot, job.dotBefore, job.report, job.html, job.trace}) {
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
  if (job.prune && ops::hasIntegerLayers(model.graph))
    fail("--prune: the model has integer layers; give it the float model, with --quantize");
  if (job.quantize) {
    withContext([] { return "--quantize"; },
                [&] { passes::checkQuantizable(model.graph, !job.calibration.empty()); });
  } else if (job.save.qonnx && !ops::hasIntegerLayers(model.graph)) {
    fail("--qonnx needs a model with integer layers; add --quantize");
  }
}

void checkLabels(const Job& job, const Model& model, const JobData& data) {
  if (!data.samples || (data.samples->labels().rarest.empty() && job.task != Task::Classify) ||
      !valuesOutOfReach(model.graph).empty())
    return;
  const data::Labels& labels = data.samples->labels();
  const int64_t classes = classesOf(model, *data.samples);
  if (classes == 0 && job.task == Task::Classify)
    fail("{}: --task: the first output is not one row of scores for each sample", job.input);
  if (classes > 0 && !labels.rarest.empty() && static_cast<int64_t>(labels.names) > classes)
    fail("{}: it names {} classes, and the model has {}; the rarest is {}", job.labels,
         labels.names, classes, labels.rarest);
}

void rehearseOnnx(const Job& job, const Model& model) {
  for (const GraphNode& layer : model.graph.nodes()) {
    if (formatOfPath(job.output) == Format::Onnx && ops::isVisionLayer(layer))
      withContext([&] { return layer.describe() + " cannot be written as ONNX"; },
                  [&] { layer.op()->expand(layer); });
  }
}

void rehearseOutputs(const Job& job, const Model& model, const data::Dataset* samples,
                     const quant::Arithmetic& arithmetic) {
  withContext([] { return "--quantize"; },
              [&] { passes::checkKeepFloat(model.graph, job.keepFloat); });
  forProject(job, [&] { rehearseProject(job, model, samples); });
  if (!job.quantize || formatOfPath(job.output) != Format::Onnx) return;
  const int64_t bits = std::max(arithmetic.activationBits, arithmetic.weightBits[0]);
  Model copy = model.clone();
  raiseOpset(copy,
             onnx::opsetForIntegers(bits > 8 || arithmetic.weightBits[0] <= 4, job.save.qonnx));
}

}  // namespace ceras
