#include "pipeline/job.hpp"

#include "pipeline/open_job.hpp"
#include "pipeline/placing.hpp"
#include "pipeline/stages.hpp"
#include "report/html/facts.hpp"
#include "rewrite/activations.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

Diagram drawn(const Graph& graph, Drawing drawing, Drawing needed) {
  return drawing < needed                ? Diagram()
         : drawing == Drawing::Inspected ? html::inspectedDiagram(graph)
                                         : diagramOf(graph);
}

void placeAndDraw(const Job& job, Drawing drawing, Optimized& done) {
  Outcome& outcome = done.outcome;
  if (done.target && outcome.failure.empty()) placeOnTarget(job, done.model, *done.target, outcome);
  showJoined(done.model, [&](const Model& shown) {
    outcome.after = statisticsOf(shown.graph);
    outcome.remarks = standingRemarks(shown, outcome.passes);
    if (drawing == Drawing::Inspected || !job.report.empty())
      outcome.changes = changesIn(shown.graph);
    done.after = drawn(shown.graph, drawing, Drawing::After);
  });
  markChanges(done.before, done.after);
  if (outcome.pruning) markChannels(done.after, *outcome.pruning);
  if (outcome.placement) markUnits(done.after, *outcome.placement);
  if (drawing == Drawing::Inspected) html::markErrors(done.after, outcome.layerErrors);
}

/// From the files as they are now. Empty unless the result is to be stored.
std::string fingerprintOf(const OpenJob& open) {
  FileHashes hashes;
  return open.job.store.empty() ? "" : open.fingerprint(hashes);
}

}  // namespace

Optimized optimize(const Job& job, const Registry& registry, Drawing drawing,
                   const Progress& progress) {
  Statistics statistics;
  Diagram before;
  OpenJob open(job, registry, [&](const Model& source) {
    showJoined(source, [&](const Model& shown) {
      statistics = statisticsOf(shown.graph);
      before = drawn(shown.graph, drawing, Drawing::Both);
    });
  });
  const std::string fingerprint = fingerprintOf(open);
  const JobData& data = *open.data;
  Outcome& outcome = open.outcome;
  outcome.before = std::move(statistics);
  runStages(job, registry.passes, open.model, data, open.circuit(), progress, outcome);
  if (fingerprintOf(open) != fingerprint) fail("an input changed while it was in use; try again");
  if (job.pictures) data.addPictures(open.model, outcome);
  if (outcome.failure.empty()) replaceEnds(job, open.model, outcome);
  std::vector<Sample> testInputs;
  if (data.samples && !data.samples->hasImages() && !job.camera && outcome.verification)
    testInputs = outcome.verification->samples;
  Optimized done{std::move(open.model),
                 std::move(open.target),
                 std::move(outcome),
                 std::move(before),
                 {},
                 std::move(testInputs),
                 fingerprint};
  placeAndDraw(job, drawing, done);
  return done;
}

Optimized optimizeLike(const Optimized& twin, const Job& job, const Registry& registry,
                       Drawing drawing, const Progress& progress) {
  OpenJob open(job, registry);
  Optimized done{twin.model.clone(), open.target,        twin.outcome, twin.before, {},
                 twin.testInputs,    fingerprintOf(open)};
  if (std::exchange(done.outcome.targetMissed, false)) done.outcome.failure.clear();
  done.outcome.fitting =
      runStagesWithoutData(job, registry.passes, open.model, open.circuit(), true, progress);
  placeAndDraw(job, drawing, done);
  return done;
}

}  // namespace ceras
