// The built-in passes, one file each, and the rules that they share or gather.
#pragma once

#include "ceras/pass.hpp"

namespace ceras {
struct Model;
namespace quant {
class Calibration;
}
}  // namespace ceras

namespace ceras::passes {

Pass foldAffine();
Pass foldPad();
Pass fuseActivation();
Pass fuseBatchNorm();
Pass fuseSwish();
Pass hardSwish();
Pass mergeConvs();
Pass quantize();
/// What --quantize checks first, so that a job can do it earlier. Both throw Error.
void checkQuantizable(const Graph& graph, bool hasCalibration);
void checkKeepFloat(const Graph& graph, const std::vector<std::string>& patterns);
Pass recognize();
Pass recover();
Pass repVgg();
Pass simplify();

/// Not registered: it folds what --pixel-input put before the model.
Pass foldPixelInput();
/// Not registered: the exact rewrites that --quantize begins with, so that --fit sees their result.
Pass spellForIntegers();

/// Moves the activation `node` into the Conv, ConvTranspose or Gemm before it.
Rewrite fuseIntoProducer(const Node& node);

/// The noise of each output over its signal, summed, on the samples that were held out.
double heldOutNoise(const Model& source, const Model& model, const quant::Calibration& calibration);

Rule removeNoOps();
Rule foldConstants();
Rule mergeDuplicates();
std::vector<Rule> inliningRules();
std::vector<Rule> layoutRules();
std::vector<Rule> transposeRules();

}  // namespace ceras::passes
