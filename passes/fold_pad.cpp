// Conv(Pad(x, p), pads = q)  =>  Conv(x, pads = p + q)
// The same for a pool, where its own padding has the effect of the Pad's.
#include <limits>

#include "common/branch.hpp"
#include "ops/activation.hpp"
#include "ops/common.hpp"
#include "passes.hpp"

namespace ceras::passes {
namespace {

/// A MaxPool's own padding never wins, and neither does a zero beside values that are not negative.
OrRefusal<Ints> neutralPadding(const Node& pad, const Node& reader) {
  if (reader.is("MaxPool")) {
    auto lowest = spatialPadding(pad, -std::numeric_limits<double>::infinity());
    if (lowest || !(ops::boundsOf(*pad.input(0)).first >= 0)) return lowest;
  }
  return spatialPadding(pad);
}

Rewrite absorbPad(const Node& node) {
  const Node* pad = producerOf(node.input(0), "Pad");
  if (!pad) return NoMatch();
  const auto amounts = neutralPadding(*pad, node);
  if (!amounts) return amounts.refusal();
  auto window = windowOf(node);
  if (!window) return window.refusal();

  Attrs attrs = node.attrs();
  if (node.is("AveragePool")) {
    if (window->padded() && attrs.integer("count_include_pad") == 0)
      return decline("inexact-border", "it counts the zeros of '{}', but not its own padding",
                     pad->name());
    attrs.set("count_include_pad", int64_t{1});
  }
  for (size_t i = 0; i < amounts->size(); ++i) {
    window->pads[i] += (*amounts)[i];
    if (ops::linearFormOf(node)) continue;
    if (attrs.integer("ceil_mode") != 0 || !ops::allEqual(window->dilations, 1) ||
        window->pads[i] >= window->kernel[i % window->rank()])
      return decline("inexact-border", "one of its windows could lie wholly in the padding");
  }
  for (size_t i = 0; node.is("AveragePool") && i < window->rank(); ++i) {
    if (window->pads[i] != window->pads[window->rank() + i])
      return decline("inexact-border", "ONNX Runtime averages uneven padding differently");
  }
  window->store(attrs);
  Patch::Refs operands = operandsOf(node);
  operands[0] = pad->input(0);
  return rebuild(node, node.type(), operands, attrs);
}

}  // namespace

Pass foldPad() {
  return {.name = "fold-pad",
          .summary = "Fold a Pad into the padding of the Conv or pool after it",
          .rules = {{"pad", {"Conv", "AveragePool", "MaxPool"}, absorbPad}}};
}

}  // namespace ceras::passes
