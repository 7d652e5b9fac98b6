// f(Conv(x))  =>  Conv(x, activation = f)
// The same for ConvTranspose and Gemm.
#include "common/match.hpp"
#include "ops/activation.hpp"
#include "passes.hpp"
#include "rewrite/activations.hpp"

namespace ceras::passes {

Rewrite fuseIntoProducer(const Node& node) {
  const Node* layer = producerOf(node.input(0));
  if (hostOf(node)) return NoMatch();
  if (layer && hostOf(*layer))
    return decline("fused-activation", "'{}' ends in an activation already", shownName(*layer));
  if (layer && layer->is("BatchNormalization"))
    return decline("batch-norm", "it follows the BatchNormalization '{}'", layer->name());
  if (!layer || !layer->op() || !ops::canFuseActivation(*layer->op()) ||
      !isFloat(node.output()->type().dtype))
    return NoMatch();
  if (const auto shared = sharedWithOthers(node.input(0), node)) return *shared;
  const auto activation = ops::activationOf(node);
  if (!activation) return decline("runtime-bounds", "its bounds are not float32 constants");

  Attrs attrs = layer->attrs();
  ops::setFusedActivation(attrs, *activation);
  Patch patch;
  patch.replace(node.output(),
                patch.add(layer->op()->key(), operandsOf(*layer), attrs, layer->name()));
  return patch;
}

Pass fuseActivation() {
  std::vector<std::string> activations;
  for (const ops::ActivationInfo& info : ops::activationTable()) activations.emplace_back(info.op);
  return {.name = "fuse-act",
          .summary = "Move an activation into the Conv, ConvTranspose or Gemm before it",
          .rules = {{"activation", activations, fuseIntoProducer}}};
}

}  // namespace ceras::passes
