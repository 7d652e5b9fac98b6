// Wins back what approximations lost, by changing weights alone:
//
//   1. Each replaced activation is aligned with the one that it replaces.
//   2. Each layer in turn is refitted, so that it gives what it gave before any approximation.
//   3. The result stays only if the outputs are nearer to the source's on samples that were held
//   out.
#include "passes.hpp"
#include "quant/align.hpp"
#include "quant/refit.hpp"
#include "rewrite/commit.hpp"
#include "rewrite/context.hpp"
#include "runtime/runner.hpp"
#include "support/text.hpp"
#include "verify/accuracy.hpp"

namespace ceras::passes {
namespace {

constexpr const char* kRecover = "recover";

void recoverWeights(PassContext& context) {
  Model& model = context.model;
  PassLog& log = context.log;
  recordOf(log.records, kRecover);
  if (!log.approximated) {
    log.notes.emplace_back(
        "--recover: no rewrite was approximate, so there is nothing to win back");
    return;
  }
  const quant::Calibration calibration(*context.calibration, model.graph, context.workers());
  if (calibration.indices(true).empty()) {
    log.warnings.push_back(fmt::format(
        "--recover changed nothing: {} are too few to hold any out; give a hundred or more",
        counted(context.calibration->samples(), "calibration sample")));
    return;
  }
  context.observer->beforeEdit(model, {Effect::Approximation});
  Graph untouched = model.graph.clone();
  const double before = heldOutNoise(*context.source, model, calibration);

  quant::alignActivations(model, *context.lineage, calibration, kRecover);
  const size_t refitted =
      quant::refitLayers(model, context.lineage->reference(), calibration, kRecover);
  removeDeadCode(model);
  makeNamesUnique(model.graph);

  const double after = heldOutNoise(*context.source, model, calibration);
  if (!(after < before)) {
    model.graph = std::move(untouched);
    log.warnings.emplace_back(
        "--recover changed nothing: its result was no better on the samples that it held out");
    return;
  }
  recordOf(log.records, kRecover).rewrites += refitted;
  log.notes.push_back(
      fmt::format("--recover: {}; on those the outputs went from {:.1f} to {:.1f} dB",
                  calibration.describe(), decibels(before), decibels(after)));
}

}  // namespace

double heldOutNoise(const Model& source, const Model& model,
                    const quant::Calibration& calibration) {
  const std::vector<size_t> batches = calibration.indices(true);
  const int threads = calibration.workers().threads;
  Runner theirs(source.clone(), calibration[0], threads);
  Runner ours(model.clone(), calibration[0], threads);
  std::vector<Noise> outputs(model.graph.outputs().size());
  parallelInOrder(
      batches.size(), threads,
      [&](size_t i) {
        const Tensors inputs = calibration[batches[i]];
        return noisesOf(ours.run(inputs), theirs.run(inputs));
      },
      [&](size_t, const std::vector<Noise>& noises) {
        for (size_t i = 0; i < noises.size(); ++i) outputs[i] += noises[i];
      });
  double total = 0;
  for (const Noise& output : outputs) total += output.ratio();
  return total;
}

Pass recover() {
  return {.name = kRecover,
          .summary = "Refit the weights on --calibration, to win back what approximations lost",
          .wholeModel =
              [](PassContext& context) {
                withContext([] { return "--recover"; }, [&] { recoverWeights(context); });
              },
          .learns = true};
}

}  // namespace ceras::passes
