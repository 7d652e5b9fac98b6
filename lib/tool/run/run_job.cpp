#include "tool/run/run_job.hpp"

#include <algorithm>

#include "formats/formats.hpp"
#include "formats/npy.hpp"
#include "ops/bind.hpp"
#include "rules/operators.hpp"
#include "support/memory.hpp"
#include "support/text.hpp"
#include "target/assign.hpp"
#include "tool/program.hpp"
#include "tool/run/authoring.hpp"
#include "tool/run/dump.hpp"
#include "tool/run/inputs.hpp"
#include "tool/run/measurement.hpp"

namespace ceras {
namespace {

template <class ValueList>
std::vector<std::string> namesOf(const ValueList& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Value* value : values) names.push_back(value->name());
  return names;
}

class ModelRunner {
 public:
  ModelRunner(const RunJob& job, const OpRegistry& ops) : job_(job), ops_(ops) {
    for (const std::string& path : job.operatorFiles) rules::loadOperators(path, ops, custom_);
    file_ = InputFile::open(job.model);
    if (job.device != "webgpu") return;
    gpu_ = openAnnouncedGpu(job.quiet);
    options_ = webgpu::planOptions();
  }

  void run() {
    Model model = load();
    for (const std::string& warning : warnings_) say("warning: " + printable(warning) + "\n");
    const RunInputs inputs = gatherInputs(model, job_.inputs);
    if (!job_.inputs.empty() && !inputs.seeded.empty())
      say("warning: no file gives " + printable(join(inputs.seeded, ", ")) + "; it is seeded\n");
    const std::vector<std::string> inputNames = namesOf(model.graph.inputs());
    const std::vector<std::string> outputNames = namesOf(model.graph.outputs());
    checkDestinations(model);
    std::optional<OutputFolder> dump;
    if (!job_.dump.empty()) dump.emplace(job_.dump, model.files);

    Measurement result = withContext(
        [&] { return job_.model; },
        [&] {
          const std::unique_ptr<Session> session = open(std::move(model), inputs.tensors);
          if (dump) dumpLayers(*session, inputs.tensors, inputNames, *dump);
          return measure(*session, inputs.tensors, job_.repeat, job_.profile);
        });
    result.model = job_.model;
    result.placed = !job_.target.empty();
    for (size_t i = 0; i < outputNames.size(); ++i) result.outputs[i].first = outputNames[i];

    std::string outputs;  // They may be views of an input file.
    if (!job_.output.empty()) {
      outputs = isOneArray() ? npyBytes(result.outputs[0].second)
                             : npzBytes({result.outputs.begin(), result.outputs.end()});
    }
    const std::string text = measurementText(result);
    const std::string report = job_.report.empty() ? "" : measurementJson(result);
    expectInputsUnchanged();

    if (!job_.report.empty()) writeFile(job_.report, report);
    if (dump) dump->commit();
    if (!job_.output.empty()) writeFile(job_.output, outputs);
    if (!job_.quiet) answer(text);
  }

 private:
  bool isOneArray() const { return extensionOf(job_.output) == ".npy"; }

  Model load() {
    Model model = parseModel(file_, job_.model, ops_, custom_);
    warnings_ = versionWarnings(model);
    withContext([&] { return job_.model; }, [&] { assumeKnownOpset(model); });
    model.files.insert(model.files.end(), job_.operatorFiles.begin(), job_.operatorFiles.end());
    fixInputShapes(model.graph, job_.inputShapes, job_.model);
    if (job_.target.empty()) return model;
    model.files.push_back(job_.target);
    options_.assignments = target::assignLayers(
        model, target::loadTarget(job_.target, model, warnings_), target::Drivers::Ignore);
    return model;
  }

  void checkDestinations(const Model& model) const {
    if (isOneArray() && model.graph.outputs().size() != 1)
      fail("the model has {}, so --output needs a .npz file",
           counted(model.graph.outputs().size(), "output"));
    if (!job_.output.empty() && sameFile(job_.output, job_.report))
      fail("'{}' is named for two different files", job_.output);
    for (const std::string& path : {job_.output, job_.report}) {
      if (path.empty()) continue;
      refuseToOverwriteSource(model, path);
      checkWritable(path);
    }
  }

  std::unique_ptr<Session> open(Model model, const Tensors& inputs) {
    try {
      plan::Plan plan = makePlan(std::move(model), typesOf(inputs), options_);
      file_.reset();
      return gpu_ ? gpu_->open(std::move(plan), 0) : cpuSession(std::move(plan), job_.threads);
    } catch (const DynamicShape& error) {
      if (gpu_) fail("{}, so it runs only on --device cpu", error.what());
      Model again = load();
      return interpretedSession(std::move(again), options_);
    }
  }

  const RunJob& job_;
  const OpRegistry& ops_;
  CustomOperators custom_;
  std::shared_ptr<const InputFile> file_;
  std::unique_ptr<webgpu::Gpu> gpu_;
  PlanOptions options_;
  std::vector<std::string> warnings_;
};

}  // namespace

void runModelJob(const RunJob& job, const OpRegistry& ops) {
  try {
    ModelRunner(job, ops).run();
  } catch (const OutOfMemory& purpose) {
    fail("{}: out of memory for {}; a smaller --input or --input-shape needs less", job.model,
         purpose.what());
  }
}

}  // namespace ceras
