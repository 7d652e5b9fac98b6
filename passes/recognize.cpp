// Gives spelled-out layers their names: ReLU6, Hard-Sigmoid, Hard-Swish, GELU and Mish (see
// common/spelled.cpp), and reductions or pools over a whole image.
#include <algorithm>

#include "common/spelled.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/reduce.hpp"
#include "ops/window.hpp"
#include "passes.hpp"

namespace ceras::passes {
namespace {

/// Swish has a pass of its own.
Rewrite recognizeOtherActivation(const Node& root) {
  return recognizeActivation(
      root, [](ops::Activation::Kind kind) { return kind != ops::Activation::Swish; });
}

/// Runtimes have the global pools for these ranks and types only.
bool suitsGlobalPool(const TensorType& x) {
  return x.rank() >= 3 && x.rank() <= 5 && !x.dim(1).is(0) &&
         (x.dtype == DType::Float32 || x.dtype == DType::Float16);
}

std::string globalPoolFor(const Node& node) {
  return node.is("ReduceMax") || node.is("MaxPool") ? "GlobalMaxPool" : "GlobalAveragePool";
}

Rewrite reductionToGlobalPool(const Node& node) {
  const TensorType& x = node.input(0)->type();
  if (!suitsGlobalPool(x) || node.attrs().integer("keepdims") == 0) return NoMatch();
  Ints axes = ops::reducedAxes(callOf(node)).value_or(Ints());
  std::sort(axes.begin(), axes.end());
  if (axes != ops::offsets(x.rank() - 2, 1, 2)) return NoMatch();
  return rebuild(node, globalPoolFor(node), {node.input(0)});
}

/// A reduction that drops its axes, and a view that puts them back.
Rewrite keepReducedAxes(const Node& view) {
  const Node* reduce = producerOf(view.input(0));
  if (!reduce ||
      !(reduce->is("ReduceMean") || reduce->is("ReduceMax") || reduce->is("ReduceSum")) ||
      sharedWithOthers(view.input(0), view))
    return NoMatch();
  const auto axes = ops::reducedAxes(callOf(*reduce));
  TensorType kept = reduce->input(0)->type();
  for (const int64_t axis : axes.value_or(Ints())) (*kept.shape)[axis] = 1;
  if (!axes || !sameShape(kept, view.output()->type())) return NoMatch();
  Attrs attrs = reduce->attrs();
  attrs.set("keepdims", int64_t{1});
  Patch patch;
  patch.replace(view.output(),
                patch.add(reduce->type(), operandsOf(*reduce), attrs, reduce->name()));
  return patch;
}

/// mean(mean(x, a), b) = mean(x, a and b), and likewise for sums and extremes.
Rewrite mergeReductions(const Node& outer) {
  const Node* inner = producerOf(outer.input(0), outer.type());
  if (!inner || sharedWithOthers(outer.input(0), outer) || !isFloat(outer.output()->type().dtype))
    return NoMatch();
  const bool keeps = outer.attrs().integer("keepdims") != 0;
  auto axes = ops::reducedAxes(callOf(*inner));
  const auto more = ops::reducedAxes(callOf(outer));
  if (!axes || !more || axes->empty() || keeps != (inner->attrs().integer("keepdims") != 0))
    return NoMatch();
  Ints kept = ops::indexRange(inner->input(0)->type().rank());
  std::erase_if(kept, [&](int64_t axis) { return !keeps && ops::contains(*axes, axis); });
  for (const int64_t axis : *more) {
    if (!ops::contains(*axes, kept[axis])) axes->push_back(kept[axis]);
  }
  std::sort(axes->begin(), axes->end());
  Attrs attrs = outer.attrs();
  attrs.set("axes", *axes);
  return rebuild(outer, outer.type(), {inner->input(0)}, attrs);
}

Rewrite poolToGlobalPool(const Node& node) {
  const TensorType& x = node.input(0)->type();
  const auto window = ops::Window::of(node);
  if (!suitsGlobalPool(x) || !window || window->padded() || !ops::allEqual(window->dilations, 1))
    return NoMatch();
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    if (!x.dim(axis).is(window->kernel[axis - 2])) return NoMatch();
  }
  return rebuild(node, globalPoolFor(node), {node.input(0)});
}

}  // namespace

Pass recognize() {
  return {
      .name = "recognize",
      .summary =
          "Recognize spelled-out ReLU6, Hard-Sigmoid, Hard-Swish, GELU, Mish and global pooling",
      .rules = {
          {"activation", spelledRoots(), recognizeOtherActivation},
          {"reductions", {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"}, mergeReductions},
          {"keep-axes", {"Unsqueeze", "Reshape"}, keepReducedAxes},
          {"global-reduction", {"ReduceMean", "ReduceMax"}, reductionToGlobalPool},
          {"global-pool", {"AveragePool", "MaxPool"}, poolToGlobalPool}}};
}

}  // namespace ceras::passes
