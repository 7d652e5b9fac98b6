// --fuse-swish:  x * Sigmoid(x)  =>  Swish(x), inside the Conv before it if there is one
// --hard-swish:  the same, then Swish(x)  =>  x * clamp(x / 6 + 1 / 2, 0, 1)
#include "common/spelled.hpp"
#include "passes.hpp"

namespace ceras::passes {
namespace {

using ops::Activation;

Rewrite recognizeSwish(const Node& root) {
  return recognizeActivation(root, [](Activation::Kind kind) { return kind == Activation::Swish; });
}

Rewrite harden(const Node& node) {
  const float alpha = node.attrs().real("alpha");
  if (alpha != 1)
    return decline("swish-alpha", "Hard-Swish resembles Swish with alpha 1, not {}", alpha);
  return rebuild(node, "HardSwish", operandsOf(node));
}

}  // namespace

Pass fuseSwish() {
  return {.name = "fuse-swish",
          .summary = "Make x * Sigmoid(x) a Swish, fused into the layer before it",
          .rules = {{"swish", {"Mul"}, recognizeSwish}, {"fuse", {"Swish"}, fuseIntoProducer}}};
}

Pass hardSwish() {
  Pass pass{.name = "hard-swish",
            .summary = "As --fuse-swish, then Hard-Swish in place of Swish",
            .rules = fuseSwish().rules};
  pass.rules.push_back(
      {.name = "harden", .roots = {"Swish"}, .rewrite = harden, .approximate = true});
  return pass;
}

}  // namespace ceras::passes
