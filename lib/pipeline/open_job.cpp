#include "pipeline/open_job.hpp"

#include <algorithm>

#include "pipeline/checks.hpp"
#include "pipeline/placing.hpp"
#include "pipeline/stages.hpp"
#include "rewrite/cut.hpp"
#include "rewrite/weights.hpp"
#include "rules/operators.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace ceras {

/// Of the sources that this was built from.
const char* sourceHash();

Model readModel(const Job& job, const Registry& registry, std::optional<Model>& original) {
  CustomOperators custom;
  for (const std::string& path : job.operatorFiles)
    rules::loadOperators(path, registry.ops, custom);
  Model model = loadModel(job.input, registry.ops, custom);
  // No output may replace these either.
  model.files.insert(model.files.end(), job.operatorFiles.begin(), job.operatorFiles.end());
  std::ranges::move(ruleFilesOf(job), std::back_inserter(model.files));
  if (fileExists(job.arithmetic)) model.files.push_back(job.arithmetic);
  // Weights that are to be rounded or removed cannot stay inputs.
  if (job.freezeWeights || job.quantize || job.prune)
    withContext([&] { return job.input; }, [&] { freezeWeights(model.graph); });
  original = fixInputShapes(model, job.inputShapes, job.input);
  for (Model* each : {&model, original ? &*original : nullptr}) {
    if (each)
      withContext([&] { return job.input; },
                  [&] { cutModel(*each, job.cutInputs, job.cutOutputs); });
  }
  return model;
}

OpenJob::OpenJob(const Job& request, const Registry& registry,
                 const std::function<void(const Model&)>& onSource)
    : job(request), outcome{.input = job.input} {
  checkJob(job, registry.passes);
  std::optional<Model> original;
  model = readModel(job, registry, original);
  outcome.warnings = versionWarnings(model);
  if ((!job.steps.empty() || job.fit || job.learns()) && model.opset() < kFirstOpset) {
    outcome.warnings.push_back(
        fmt::format("the model's opset is {}; only layers of opsets {} to {} are optimized",
                    model.opset(), kFirstOpset, kLastOpset));
  }
  if (onSource) onSource(model);
  data.emplace(job, model, std::move(original), outcome);
  files_ = model.files;
  target = targetOf(job, model, outcome.warnings);
  checkRequest(job, model);
  if (job.camera || job.boxes) {  // On a copy, to find a fault before the slow work.
    Model copy = model.clone();
    Outcome dropped;
    replaceEnds(job, copy, dropped);
    rehearseOnnx(job, copy);
  }
  if (job.unpackWeights) unpackWeights(model.graph);
}

std::string OpenJob::fingerprint(FileHashes& known, bool withTarget) const {
  Hasher hasher;
  const auto add = [&](std::string_view text) {
    hasher.add(fmt::format("{}:", text.size())).add(text);
  };
  const auto addFile = [&](const std::string& path) {
    if (isStream(path)) fail("'{}' is no plain file, so its results cannot be kept", path);
    if (!known.contains(path)) known[path] = Hasher().add(InputFile::open(path)->text()).digest();
    add(std::to_string(known[path]));
  };
  add(sourceHash());
  for (const Setting& setting : job.settings) {
    if (!withTarget && (setting.flag == "--target" || setting.flag == "--set")) continue;
    add(setting.flag);
    add(setting.isPath ? "" : setting.value.value_or(""));
  }
  std::ranges::for_each(files_, addFile);
  if (target && withTarget) std::ranges::for_each(target->files, addFile);
  // Names tie images to their labels.
  for (const std::string& path : data->exam.annotations.files)
    add(path == job.labels ? "" : fileName(path));
  if (const std::optional<data::Dataset>& samples = data->samples) {
    for (size_t i = 0; i < samples->samples(); ++i) add(samples->nameOfSample(i));
    add(listText(samples->labels().classes));
  }
  return fmt::format("{:016x}", hasher.digest());
}

}  // namespace ceras
