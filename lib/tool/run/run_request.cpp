#include "tool/run/run_request.hpp"

#include <algorithm>

#include "data/dataset.hpp"
#include "formats/formats.hpp"
#include "formats/npy.hpp"
#include "ops/bind.hpp"
#include "ops/integer.hpp"
#include "rules/operators.hpp"
#include "runtime/runner.hpp"
#include "schedule/assign.hpp"
#include "support/memory.hpp"
#include "support/parallel.hpp"
#include "support/stopwatch.hpp"
#include "support/text.hpp"
#include "support/zip.hpp"
#include "tool/program.hpp"
#include "tool/progress_line.hpp"
#include "tool/run/authoring.hpp"
#include "tool/run/drawings.hpp"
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
  ModelRunner(const RunRequest& request, const OpRegistry& ops) : request_(request), ops_(ops) {
    for (const std::string& path : request.operatorFiles) rules::loadOperators(path, ops, custom_);
    file_ = InputFile::open(request.model);
    if (request.device != "webgpu") return;
    gpu_ = openAnnouncedGpu(request.quiet);
    options_ = webgpu::planOptions();
  }

  std::string run() {
    options_.keepsResults = !request_.dump.empty();
    Model model = load();
    // A time, a profile and a dump are of one inference, so that gets as much as the model takes.
    const bool watched = request_.repeat > 1 || request_.profile || !request_.dump.empty() ||
                         !request_.report.empty();
    const data::Dataset& set =
        set_.emplace(model, request_.inputs,
                     data::DatasetOptions{.preprocessing = request_.preprocessing,
                                          .batching = watched ? data::DatasetOptions::Whole
                                                              : data::DatasetOptions::Single,
                                          .forRunning = true});
    model.files.insert(model.files.end(), set.files().begin(), set.files().end());
    seeded_ = seededInputs(model.graph, set.batch(0));
    const std::vector<std::string> inputNames = namesOf(model.graph.inputs());
    outputNames_ = namesOf(model.graph.outputs());
    announce(inputNames);
    checkDestinations(model);
    std::optional<OutputFolder> dump;
    if (!request_.dump.empty()) dump.emplace(request_.dump, model.files);

    const int threads = request_.threads.value_or(set.batches() > 1 && !watched ? coreCount() : 1);
    const Tensors first = batch(0);
    if (!request_.drawings.empty()) {
      withContext([&] { return request_.model + ": --draw"; },
                  [&] { drawings_.emplace(request_.drawings, model, set, first); });
    }
    std::optional<OutputFolder> vectorFolder;
    const vectors::Comparison comparison = makeVectors(model, first, vectorFolder);
    std::optional<Runner> runner;
    std::unique_ptr<Session> session;
    Measurement result =
        withContext([&] { return request_.model; },
                    [&] {
                      if (set.batches() > 1 && !gpu_) runner.emplace(model.clone(), first, threads);
                      session = open(std::move(model), first, runner && !watched ? 1 : threads);
                      if (dump) dumpLayers(*session, first, inputNames, *dump);
                      return measure(*session, first, request_.repeat, request_.profile);
                    });
    result.model = request_.model;
    result.placed = request_.profile && !request_.target.empty();
    for (size_t i = 0; i < outputNames_.size(); ++i) result.outputs[i].name = outputNames_[i];
    if (runner) session.reset();
    runAll(result, runner ? threads : 1, [&](const Tensors& inputs) {
      return runner ? runner->run(inputs) : copiesOf(session->run(inputs, {}));
    });
    const std::string text = measurementText(result);
    const std::string report = request_.report.empty() ? "" : measurementJson(result);
    expectInputsUnchanged();

    if (!request_.report.empty()) writeFile(request_.report, report);
    if (dump) dump->commit();
    if (drawings_) drawings_->commit();
    if (vectorFolder) vectorFolder->commit();
    if (!request_.output.empty()) writeOutputs();
    if (!request_.quiet) answer(text);
    if (!request_.quiet && drawings_)
      answer(fmt::format("The pictures are in {}\n", printable(request_.drawings)));
    if (!request_.quiet && vectorFolder)
      answer(fmt::format("The vectors are in {}\n", printable(request_.vectors)));
    if (!request_.quiet && comparison.files > 0 && comparison.difference.empty())
      answer(fmt::format("{} of the simulator agree bit for bit\n",
                         counted(comparison.files, "file")));
    return comparison.difference;
  }

 private:
  bool isOneArray() const { return extensionOf(request_.output) == ".npy"; }

  vectors::Comparison makeVectors(const Model& model, const Tensors& inputs,
                                  std::optional<OutputFolder>& folder) const {
    if (request_.vectors.empty() && request_.simulated.empty()) return {};
    const auto inference = withContext(
        [&] { return request_.model; },
        [&] { return vectors::Inference(model, inputs, target_ ? &*target_ : nullptr); });
    if (!request_.vectors.empty())
      vectors::addFiles(inference, request_.vectorFiles,
                        folder.emplace(request_.vectors, model.files));
    return request_.simulated.empty() ? vectors::Comparison()
                                      : vectors::compare(inference, request_.simulated,
                                                         request_.vectorFiles.valuesPerWord);
  }

  Tensors batch(size_t index) const {
    Tensors inputs = set_->batch(index);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (seeded_[i]) inputs[i] = seeded_[i];
    }
    return inputs;
  }

  void announce(const std::vector<std::string>& inputNames) {
    std::vector<std::string> seeded;
    for (size_t i = 0; i < seeded_.size(); ++i) {
      if (seeded_[i] && !request_.inputs.empty()) seeded.push_back(inputNames[i]);
    }
    warnings_.insert(warnings_.end(), set_->warnings().begin(), set_->warnings().end());
    if (!seeded.empty())
      warnings_.push_back("no file gives " + join(seeded, ", ") + "; it is seeded");
    for (const std::string& warning : warnings_) say("warning: " + printable(warning) + "\n");
    for (const std::string& note : request_.quiet ? std::vector<std::string>() : set_->notes())
      say(printable(note) + "\n");
  }

  /// Joins the outputs of all batches. `result` has those of the first.
  void runAll(Measurement& result, int threads,
              const std::function<Tensors(const Tensors&)>& infer) {
    joined_.resize(request_.output.empty() ? 0 : outputNames_.size());
    Tensors first;
    for (const Measurement::Output& output : result.outputs) first.push_back(output.first);
    ProgressLine line(!request_.quiet);
    Countdown countdown([&](const std::string& activity) { line.show(activity); }, "running",
                        static_cast<double>(set_->batches()));
    Stopwatch watch;
    const auto compute = [&](size_t index) {
      if (index == 0) return first;
      const Tensors inputs = batch(index);
      return withContext([&] { return request_.model + ", on " + set_->nameOf(index); },
                         [&] { return infer(inputs); });
    };
    using Drawn = std::pair<Tensors, std::vector<std::string>>;
    const auto draw = [&](size_t index) {
      Drawn drawn{compute(index), {}};
      if (drawings_) drawn.second = drawings_->drawn(index, drawn.first[0]);
      return drawn;
    };
    parallelInOrder(set_->batches(), threads, draw, [&](size_t index, const Drawn& drawn) {
      const Tensors& outputs = drawn.first;
      if (drawings_) drawings_->add(index, drawn.second);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Tensor y = set_->withoutFilling(outputs[i], index);
        withContext([&] { return fmt::format("output '{}'", outputNames_[i]); },
                    [&] {
                      result.outputs[i].type =
                          index == 0 ? y.type() : joinedType(result.outputs[i].type, y.type());
                      if (!joined_.empty()) joined_[i].append(y);
                    });
      }
      countdown.advance();
    });
    result.samples = set_->batches() > 1 ? set_->samples() : 0;
    result.seconds = watch.lap();
  }

  void writeOutputs() {
    std::vector<std::pair<std::string, const Spool*>> entries;
    std::set<std::string> names;  // A model may list an output twice.
    for (size_t i = 0; i < joined_.size(); ++i) {
      if (names.insert(outputNames_[i]).second)
        entries.emplace_back(outputNames_[i] + ".npy", &joined_[i].finish());
    }
    OutputFile file(request_.output);
    isOneArray() ? entries.begin()->second->copyTo(file) : zipped(entries).copyTo(file);
    file.commit();
  }

  Model load() {
    Model model = parseModel(file_, request_.model, ops_, custom_);
    warnings_ = versionWarnings(model);
    withContext([&] { return request_.model; }, [&] { assumeKnownOpset(model); });
    model.files.insert(model.files.end(), request_.operatorFiles.begin(),
                       request_.operatorFiles.end());
    fixInputShapes(model, request_.inputShapes, request_.model);
    if (gpu_ && ops::hasIntegerLayers(model.graph))
      fail("{}: WebGPU has no kernels for integer layers; use --device cpu", request_.model);
    if (request_.target.empty()) return model;
    target_ = target::loadTarget(request_.target, model, warnings_, request_.targetChanges);
    model.files.insert(model.files.end(), target_->files.begin(), target_->files.end());
    options_.assignments = schedule::assignLayers(model, *target_);
    return model;
  }

  void checkDestinations(const Model& model) const {
    if (isOneArray() && model.graph.outputs().size() != 1)
      fail("the model has {}, so --output needs a .npz file",
           counted(model.graph.outputs().size(), "output"));
    if (!request_.output.empty() && sameFile(request_.output, request_.report))
      fail("'{}' is named for two different files", request_.output);
    for (const std::string& path : {request_.output, request_.report}) {
      if (path.empty()) continue;
      refuseToOverwriteSource(model, path);
      checkWritable(path);
    }
  }

  std::unique_ptr<Session> open(Model model, const Tensors& inputs, int threads) {
    try {
      plan::Plan plan = makePlan(std::move(model), typesOf(inputs), options_);
      file_.reset();
      return gpu_ ? gpu_->open(std::move(plan), 0) : cpuSession(std::move(plan), threads);
    } catch (const DynamicShape& error) {
      if (gpu_) fail("{}, so it runs only on --device cpu", error.what());
      Model again = load();
      return interpretedSession(std::move(again), options_);
    }
  }

  const RunRequest& request_;
  const OpRegistry& ops_;
  CustomOperators custom_;
  std::shared_ptr<const InputFile> file_;
  std::unique_ptr<webgpu::Gpu> gpu_;
  std::optional<target::Target> target_;
  PlanOptions options_;
  std::vector<std::string> warnings_;
  std::optional<data::Dataset> set_;
  std::optional<Drawings> drawings_;
  Tensors seeded_;
  std::vector<std::string> outputNames_;
  std::vector<GrowingArray> joined_;
};

}  // namespace

std::string runRequest(const RunRequest& request, const OpRegistry& ops) {
  try {
    return ModelRunner(request, ops).run();
  } catch (const OutOfMemory& purpose) {
    fail("{}: out of memory for {}; a smaller --input or --input-shape needs less", request.model,
         purpose.what());
  }
}

}  // namespace ceras
