// What one run of the optimizer did, for people and for programs.
#pragma once

#include "data/thumbnail.hpp"
#include "learn/pruning.hpp"
#include "quant/widths.hpp"
#include "report/statistics.hpp"
#include "schedule/cost.hpp"
#include "verify/loss.hpp"
#include "verify/verifier.hpp"

namespace ceras {

struct Outcome {
  struct Change {
    std::string layer;
    std::string type;
    std::string pass;
    std::vector<std::string> origins;
  };

  std::string input;
  /// Empty if no model was written.
  std::string output;
  /// The paths of all files that were written.
  std::vector<std::string> written;
  /// The folder of the emitted C++, with a slash; empty if none was written.
  std::string project;
  Statistics before;
  Statistics after;
  std::vector<PassRecord> passes;
  std::vector<Remark> remarks;
  std::vector<Change> changes;
  std::optional<Verification> verification;
  std::optional<Accuracy> accuracy;
  /// On the calibration samples that --quantize set aside.
  std::optional<Accuracy> validation;
  /// Whether anything changed the numbers by more than rounding, and what that was measured to
  /// cost.
  bool approximated = false;
  std::optional<Loss> loss;
  /// For the viewer: those of the first samples whose answer changed. Boxes and masks take two
  /// each, before and after.
  std::vector<data::Thumbnail> changedImages;
  /// On the samples, or else on the calibration data.
  std::vector<Accuracy::Signal> layerErrors;
  std::optional<learn::Pruning> pruning;
  std::optional<quant::Quantization> quantization;
  std::optional<schedule::Placement> placement;
  std::optional<schedule::Fitting> fitting;
  /// The failure is that of --require-target.
  bool targetMissed = false;
  /// What was assumed about the data, and what was learned from it.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  /// Why the run failed its checks; empty if it did not.
  std::string failure;
};

std::vector<Outcome::Change> changesIn(const Graph& graph);

/// The estimate, the table of layers, costs and rewrites, and the result of the checks, in fewer
/// than 40 lines. If `explained`, it is whole, apart from what explanationText() says at more
/// length.
std::string summaryText(const Outcome& outcome, bool explained);
/// What could not be checked, and other warnings. Shown even with --quiet.
std::string warningText(const Outcome& outcome);
/// Where the error comes from, and why each candidate was left alone.
std::string explanationText(const Outcome& outcome);
/// The parts of the summary and of the report on an outcome that has a placement.
std::string placementText(const Outcome& outcome, bool brief);
std::string leftOnCpuText(const schedule::Placement& placement, bool brief);
JsonTree placementJson(const Outcome& outcome);
/// The same for its time. `adviceText` lists the `count` changes that save most.
std::string estimateText(const schedule::Placement& placement);
std::string adviceText(const schedule::Placement& placement, size_t count);
JsonTree estimateJson(const schedule::Placement& placement);
/// The schedule in Chrome's trace format.
JsonTree traceJson(const schedule::Placement& placement);
/// What --fit chose at each place, and what else it could have.
std::string fittingText(const schedule::Fitting& fitting);
/// The same for its accuracy. `worstLayersText` lists the `count` layers that add most error.
std::string accuracyText(const Accuracy& accuracy);
std::string worstLayersText(const Outcome& outcome, size_t count);
JsonTree accuracyJson(const Outcome& outcome);
JsonTree lossJson(const Loss& loss);
/// The same for its pruning. `channelsText` lists each layer.
std::string pruningText(const learn::Pruning& pruning);
std::string channelsText(const learn::Pruning& pruning);
JsonTree pruningJson(const learn::Pruning& pruning);
/// The same for its quantization.
std::string quantizationText(const quant::Quantization& quantization);
JsonTree quantizationJson(const quant::Quantization& quantization);
/// All of it as JSON; docs/cli.md lists the keys.
JsonTree reportJson(const Outcome& outcome);

}  // namespace ceras
