// Conv(Conv(x, A), B)  =>  Conv(x, B . A)
// where one of the two is 1x1, the result is exact at the borders, and it takes fewer MACs.
#include "common/branch.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "passes.hpp"
#include "rewrite/activations.hpp"

namespace ceras::passes {
namespace {

Rewrite mergeWithProducer(const Node& second) {
  const Node* first = producerOf(second.input(0), "Conv");
  if (!first || activationIn(second) || sharedWithOthers(second.input(0), second)) return NoMatch();
  auto branch = Branch::on(first->input(0), typeAsRead(*first->input(0)));
  if (!branch) return branch.refusal();
  for (const Node* layer : {first, &second}) {
    if (const auto refusal = branch->append(*layer)) return *refusal;
  }
  const double merged = branch->geometry().macs();
  if (merged >= branch->macs()) {
    return decline("more-macs", "merged with '{}' it would take {:.2f} times the MACs",
                   first->name(), merged / branch->macs());
  }
  Patch patch;
  const auto conv =
      addMergedConv(patch, first->input(0), {&*branch}, branch->geometry(), second.name());
  if (!conv) return conv.refusal();
  patch.replace(second.output(), *conv);
  return patch;
}

}  // namespace

Pass mergeConvs() {
  return {.name = "merge-convs",
          .summary = "Merge a 1x1 Conv with the Conv before or after it, where that saves MACs",
          .rules = {{"chain", {"Conv"}, mergeWithProducer}}};
}

}  // namespace ceras::passes
