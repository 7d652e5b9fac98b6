// BatchNorm(Conv(x, W, b))  =>  Conv(x, k * W, k * (b - mean) + beta)
// where k = gamma / sqrt(variance + epsilon), one value for each output channel.
// The same for ConvTranspose, Gemm and a two-dimensional MatMul.
#include "common/layers.hpp"
#include "passes.hpp"
#include "rewrite/activations.hpp"

namespace ceras::passes {
namespace {

Rewrite foldBatchNorm(const Node& norm) {
  Rewrite folded = foldIntoProducer(norm);
  if (!std::holds_alternative<NoMatch>(folded)) return folded;
  const Node* before = producerOf(norm.input(0));
  if (!before) return decline("no-linear-layer", "it reads the input '{}'", norm.input(0)->name());
  if (hostOf(*before))
    return decline("fused-activation", "'{}' ends in an activation", shownName(*before));
  return decline("no-linear-layer", "it follows '{}' ({}), which has no weights to fold it into",
                 before->name(), before->type());
}

}  // namespace

Pass fuseBatchNorm() {
  return {.name = "fuse-bn",
          .summary = "Fold BatchNormalization into the layer before it",
          .rules = {{"batch-norm", {"BatchNormalization"}, foldBatchNorm}}};
}

}  // namespace ceras::passes
