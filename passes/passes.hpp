// The built-in passes, one file each, and the rules that they share or gather.
#pragma once

#include "ceras/pass.hpp"

namespace ceras::passes {

Pass foldAffine();
Pass foldPad();
Pass fuseActivation();
Pass fuseBatchNorm();
Pass fuseSwish();
Pass hardSwish();
Pass mergeConvs();
Pass recognize();
Pass repVgg();
Pass simplify();

/// Not registered: it folds what --pixel-input put before the model.
Pass foldPixelInput();

/// Moves the activation `node` into the Conv, ConvTranspose or Gemm before it.
Rewrite fuseIntoProducer(const Node& node);

Rule foldConstants();
Rule mergeDuplicates();
std::vector<Rule> inliningRules();
std::vector<Rule> layoutRules();
std::vector<Rule> noOpRules();
std::vector<Rule> transposeRules();

}  // namespace ceras::passes
