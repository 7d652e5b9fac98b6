#include "pipeline/job_data.hpp"

#include <unordered_set>

#include "data/pixel_input.hpp"
#include "learn/calibration.hpp"
#include "ops/infer.hpp"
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

JobData::JobData(const Job& job, Model& model, std::optional<Model> original, Outcome& outcome) {
  data::DatasetOptions options{job.preprocessing};
  const auto takesFloats = [](const Value* input) { return isFloat(typeAsRead(*input).dtype); };
  if (job.pixelInput || (job.camera && std::ranges::any_of(model.graph.inputs(), takesFloats))) {
    options.formerInput =
        withContext([&] { return job.input + (job.camera ? ": --camera" : ": --pixel-input"); },
                    [&] { return data::takePixels(model, job.preprocessing); });
  }
  if (!job.samples.empty()) samples.emplace(model, std::vector{job.samples}, options);
  if (original && samples && samples->hasImages()) {
    data::DatasetOptions own{job.preprocessing};
    own.preprocessing.size.clear();
    data::Dataset images(*original, {job.samples}, own);
    exam.original =
        std::make_shared<Exam::Original>(Exam::Original{std::move(*original), std::move(images)});
  } else if (original) {
    outcome.notes.emplace_back(
        "--input-shape changed a fixed size; images as --samples measure what that costs");
  }
  options.batching = data::DatasetOptions::AlwaysSingle;
  if (!job.calibration.empty()) calibration.emplace(model, std::vector{job.calibration}, options);
  if (samples || calibration) {
    exam.reading = withContext(
        [&] { return job.input + (job.task ? ": --task" : ""); },
        [&] { return Reading(model, (samples ? samples : calibration)->batch(0), job.task); });
  }
  if (samples) readLabels(job, model, outcome);
  model.files.insert(model.files.end(), exam.annotations.files.begin(),
                     exam.annotations.files.end());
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

void JobData::readLabels(const Job& job, const Model& model, Outcome& outcome) {
  const Task task = exam.reading.task();
  const data::ImageFolder* folder = samples->folder();
  if (task == Task::Classify) {
    if (isFolder(job.labels) || extensionOf(job.labels) == ".json") {
      fail("{}: masks need --task segment, and boxes need a detector that is known. Those are {}",
           job.labels, analysis::kKnownDetectors);
    }
    if (!job.labels.empty()) samples->readLabels(job.labels);
  } else if (!folder) {
    if (!job.labels.empty())
      fail("{}: boxes and masks need a folder of images as --samples", job.labels);
  } else if (task == Task::Detect) {
    exam.annotations = data::readBoxes(job.labels, *folder, classNamesOf(model));
    if (job.preprocessing.resize == data::Preprocessing::Crop)
      outcome.warnings.emplace_back(
          "the images are cropped, which cuts objects off; a YOLO expects --preprocess yolo");
  } else if (!job.labels.empty()) {
    exam.annotations = data::listMasks(job.labels, *folder);
  }
}

void JobData::readAhead(const Workers& workers) const {
  const std::vector<size_t> chosen =
      calibration ? learn::chosenBatches(*calibration) : std::vector<size_t>();
  Countdown countdown(workers.progress, "reading the data", 2);
  // One after the other, so that a file in both is decoded once.
  countdown.workersFor(1, workers.threads).forEach(chosen.size(), [&](size_t i, int) {
    calibration->batch(chosen[i]);
  });
  countdown.workersFor(1, workers.threads)
      .forEach(samples ? samples->batches() : 0, [&](size_t i, int) { samples->batch(i); });
  parallelFor(exam.annotations.images.size(), workers.threads, [&](size_t i, int) {
    if (const std::string& path = exam.annotations.images[i].maskPath; !path.empty())
      data::readMask(path);
  });
}

void JobData::addPictures(const Model& model, Outcome& outcome) const {
  constexpr size_t kMostPictures = 24;
  constexpr int64_t kMarkedSide = 240;
  if (!outcome.accuracy || !samples) return;
  std::vector<data::Thumbnail>& pictures = outcome.changedImages;
  const bool isMarked = outcome.accuracy->task != Task::Classify;
  for (const Accuracy::Changed& changed : outcome.accuracy->changed) {
    const auto picture = isMarked
                             ? data::pictureOf(model.graph, *samples, changed.sample, kMarkedSide)
                             : data::thumbnailOf(model.graph, *samples, changed.sample);
    if (!picture || pictures.size() >= (isMarked ? kMostPictures / 2 : kMostPictures)) return;
    if (!isMarked) pictures.push_back(*picture);
    for (size_t i = 0; isMarked && i < changed.marks.size(); ++i)
      pictures.push_back(data::marked(*picture, changed.marks[i]));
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
          measureAccuracy(*learning.source, rewriter.model(), *samples, exam, learning.workers);
  } catch (const Unsupported& error) {
    if (samples) warnings.push_back(fmt::format("accuracy was not measured: {}", error.what()));
  }
  if (outcome.accuracy) {
    for (const std::string& doubt : outcome.accuracy->doubts)
      warnings.push_back(doubt + ". Until then, the agreement decides");
    if (outcome.accuracy->agreement && exam.reading.task() == Task::Classify &&
        !samples->whyUnlabelled().empty())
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
