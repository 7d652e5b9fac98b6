// Wins back what approximations lost, by changing weights alone:
//
//   1. Each replaced activation is aligned with the one that it replaces.
//   2. Each layer in turn is refitted, so that it gives what it gave before any approximation.
//   3. The result stays only if the outputs are nearer to the source's, on samples that nothing was
//      fitted to.
#include "learn/align.hpp"
#include "learn/refit.hpp"
#include "learning.hpp"
#include "rewrite/commit.hpp"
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
  const double before = Loss::ofNoise(measureValidation(rewriter, learning)).noise;
  double after = 0;
  size_t refitted = 0;
  rewriter.edit({Effect::Approximation}, [&](Model& changed) {
    Graph untouched = model.graph.clone();
    Lineage& lineage = *rewriter.lineage();
    learn::alignActivations(changed, lineage, calibration, kRecover);
    refitted = learn::refitLayers(changed, lineage.reference(), calibration, kRecover);
    removeDeadCode(changed);
    makeNamesUnique(changed.graph);
    after = Loss::ofNoise(measureValidation(rewriter, learning)).noise;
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

}  // namespace ceras::passes
