// Wins back what approximations lost, by changing weights alone:
//
//   1. Each replaced activation is aligned with the one that it replaces.
//   2. Each layer in turn is refitted, so that it gives what it gave before any approximation.
//   3. The result stays only if the outputs are nearer to the source's, on samples that nothing was
//      fitted to.
#include "eval/evaluator.hpp"
#include "learn/align.hpp"
#include "learn/refit.hpp"
#include "learning.hpp"
#include "rewrite/commit.hpp"
#include "runtime/runner.hpp"
#include "support/text.hpp"
#include "verify/accuracy.hpp"

namespace ceras::passes {

void recover(Rewriter& rewriter, const Learning& learning) {
  constexpr const char* kRecover = "recover";
  const Model& model = rewriter.model();
  PassLog& log = rewriter.log;
  recordOf(log.records, kRecover);
  if (!log.approximated) {
    log.notes.emplace_back(
        "--recover: no rewrite was approximate, so there is nothing to win back");
    return;
  }
  const learn::Calibration calibration(*learning.calibration, model.graph, learning.workers);
  if (calibration.indices(true).empty()) {
    log.warnings.push_back(
        fmt::format("--recover changed nothing: {} are too few to set any aside for validation; "
                    "give a hundred or more",
                    counted(learning.calibration->samples(), "calibration sample")));
    return;
  }
  const double before = validationNoise(rewriter, learning, calibration);
  double after = 0;
  size_t refitted = 0;
  rewriter.edit({Effect::Approximation}, [&](Model& changed) {
    Graph untouched = model.graph.clone();
    Lineage& lineage = *rewriter.lineage();
    learn::alignActivations(changed, lineage, calibration, kRecover);
    refitted = learn::refitLayers(changed, lineage.reference(), calibration, kRecover);
    removeDeadCode(changed);
    makeNamesUnique(changed.graph);
    after = validationNoise(rewriter, learning, calibration);
    if (!(after < before)) changed.graph = std::move(untouched);
  });
  if (!(after < before)) {
    log.warnings.emplace_back(
        "--recover changed nothing: its result was no better on the validation samples");
    return;
  }
  recordOf(log.records, kRecover).rewrites += refitted;
  log.notes.push_back(fmt::format("--recover: {}; on those {} went from {:.1f} to {:.1f} dB",
                                  calibration.describe(), measuredEnds(model),
                                  metrics::decibels(before), metrics::decibels(after)));
}

const char* measuredEnds(const Model& model) {
  return std::ranges::equal(reachableEnds(model.graph), model.graph.outputs())
             ? "the outputs"
             : "the last values that can be computed";
}

double validationNoise(Rewriter& rewriter, const Learning& learning,
                       const learn::Calibration& calibration) {
  const std::vector<size_t> batches = calibration.indices(true);
  const int threads = calibration.workers().threads;
  const Model& model = rewriter.model();
  const Values ends = reachableEnds(model.graph);
  const bool whole = std::ranges::equal(ends, model.graph.outputs());
  if (!whole) rewriter.lineage()->settle();
  Values counterparts;
  for (const Value* end : ends) counterparts.push_back(Lineage::counterpartOf(end));
  Runner theirs(
      whole ? learning.source->clone() : partOf(rewriter.lineage()->reference(), counterparts),
      calibration[0], threads);
  Runner ours(whole ? model.clone() : partOf(model, ends), calibration[0], threads);
  std::vector<metrics::Noise> outputs(ends.size());
  parallelInOrder(
      batches.size(), threads,
      [&](size_t i) {
        const Tensors inputs = calibration[batches[i]];
        return noisesOf(ours.run(inputs), theirs.run(inputs));
      },
      [&](size_t, const std::vector<metrics::Noise>& noises) {
        for (size_t i = 0; i < noises.size(); ++i) outputs[i] += noises[i];
      });
  double total = 0;
  for (const metrics::Noise& output : outputs) total += output.ratio();
  return total;
}

}  // namespace ceras::passes
