#include "pipeline/job_data.hpp"

#include <unordered_set>

#include "data/pixel_input.hpp"
#include "learn/calibration.hpp"
#include "pipeline/verdict.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// One for each sample of a batch, so that batches of different sizes compare.
std::vector<size_t> fingerprintsOf(const data::Dataset& set, size_t batch) {
  std::vector<size_t> prints(set.samplesIn(batch));
  for (const Tensor& x : set.batch(batch)) {
    const size_t size = x.bytes().size() / set.batchSize();
    for (size_t i = 0; i < prints.size(); ++i)
      prints[i] =
          prints[i] * 31 + std::hash<std::string_view>()(asText(x.bytes()).substr(i * size, size));
  }
  return prints;
}

/// How many of the samples were learned from.
size_t countSeen(const data::Dataset& calibration, const data::Dataset& samples, int threads) {
  const std::vector<size_t> chosen = learn::chosenBatches(calibration);
  std::unordered_set<size_t> known;
  parallelInOrder(
      chosen.size(), threads, [&](size_t i) { return fingerprintsOf(calibration, chosen[i]); },
      [&](size_t, const std::vector<size_t>& prints) {
        known.insert(prints.begin(), prints.end());
      });
  size_t seen = 0;
  parallelInOrder(
      samples.batches(), threads, [&](size_t i) { return fingerprintsOf(samples, i); },
      [&](size_t, const std::vector<size_t>& prints) {
        for (const size_t print : prints) seen += known.count(print);
      });
  return seen;
}

}  // namespace

JobData::JobData(const Job& job, Model& model, Outcome& outcome) {
  data::DatasetOptions options{job.preprocessing};
  if (job.pixelInput) {
    options.formerInput = withContext([&] { return job.input + ": --pixel-input"; },
                                      [&] { return data::takePixels(model, job.preprocessing); });
  }
  if (!job.samples.empty()) samples.emplace(model, std::vector{job.samples}, options);
  if (!job.labels.empty()) samples->readLabels(job.labels);
  options.batching = data::DatasetOptions::AlwaysSingle;
  if (!job.calibration.empty()) calibration.emplace(model, std::vector{job.calibration}, options);
  for (const std::optional<data::Dataset>* set : {&calibration, &samples}) {
    if (!*set) continue;
    const auto append = [](std::vector<std::string>& list, const std::vector<std::string>& more) {
      list.insert(list.end(), more.begin(), more.end());
    };
    append(model.files, (*set)->files());
    append(outcome.notes, (*set)->notes());
    append(outcome.warnings, (*set)->warnings());
  }
}

void JobData::readAhead(const Workers& workers) const {
  const std::vector<size_t> chosen =
      calibration ? learn::chosenBatches(*calibration) : std::vector<size_t>();
  const size_t count = chosen.size() + (samples ? samples->batches() : 0);
  Countdown countdown(workers.progress, "reading the data", 1);
  countdown.workersFor(1, workers.threads).forEach(count, [&](size_t i, int) {
    i < chosen.size() ? calibration->batch(chosen[i]) : samples->batch(i - chosen.size());
  });
}

void JobData::addPictures(const Model& model, Outcome& outcome) const {
  constexpr size_t kMostPictures = 24;
  if (!outcome.accuracy || !samples) return;
  for (const Accuracy::Changed& changed : outcome.accuracy->changed) {
    const auto picture = data::thumbnailOf(model.graph, *samples, changed.sample);
    if (picture) outcome.changedImages.push_back(*picture);
    if (!picture || outcome.changedImages.size() == kMostPictures) return;
  }
}

void JobData::measure(const Job& job, Rewriter& rewriter, const passes::Learning& learning,
                      Outcome& outcome) const {
  const data::Dataset* set = learning.samples ? learning.samples : learning.calibration;
  std::vector<std::string>& warnings = outcome.warnings;
  try {
    if (set && rewriter.lineage()->hasBegun())
      outcome.layerErrors =
          measureLayers(rewriter.model(), *rewriter.lineage(), *set, learning.workers);
    if (samples)
      outcome.accuracy =
          measureAccuracy(*learning.source, rewriter.model(), *samples, learning.workers);
  } catch (const Unsupported& error) {
    if (samples) warnings.push_back(fmt::format("accuracy was not measured: {}", error.what()));
  }
  if (outcome.accuracy) {
    for (const std::string& doubt : outcome.accuracy->doubts)
      warnings.push_back(doubt + ". Until then, the agreement decides");
    if (outcome.accuracy->agreement && !samples->whyUnlabelled().empty())
      warnings.push_back(samples->whyUnlabelled());
  }
  const bool mayOverlap = calibration && samples && job.learns();
  if (const size_t seen = mayOverlap ? countSeen(*calibration, *samples, job.threads) : 0) {
    warnings.push_back(fmt::format(
        "{} of the {} are also calibration data, so the accuracy may look better than it is", seen,
        counted(samples->samples(), "sample")));
  }
  judgeLoss(job, rewriter, learning, outcome);
}

}  // namespace ceras
