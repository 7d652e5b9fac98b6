#include "passes.hpp"

namespace ceras {

// The order is -O's: each pass runs only when those before it have nothing left to do.
PassRegistry PassRegistry::builtin() {
  PassRegistry registry;
  registry.add(passes::simplify());
  // Before the folds, which would take the constants out of a spelled-out activation.
  registry.add(passes::recognize());
  // Before fuse-bn, so that a block's weights are computed, and rounded, once.
  registry.add(passes::repVgg());
  registry.add(passes::fuseBatchNorm());
  registry.add(passes::foldAffine());
  registry.add(passes::foldPad());
  registry.add(passes::mergeConvs());
  // Last, because nothing folds through a fused activation.
  registry.add(passes::fuseSwish());
  registry.add(passes::fuseActivation());
  registry.add(passes::hardSwish());
  return registry;
}

}  // namespace ceras
