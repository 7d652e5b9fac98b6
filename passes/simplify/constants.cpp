// f(constants)  =>  its value, unless that makes the model much larger.
#include <algorithm>

#include "common/match.hpp"
#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "passes.hpp"

namespace ceras::passes {
namespace {

/// The size of the results, less that of the weights that only `node` reads.
int64_t addedBytes(const Node& node) {
  int64_t bytes = 0;
  for (const Value* result : node.outputs())
    bytes += byteSize(result->type().dtype, product(result->type().dims()));
  for (const Value* input : node.inputs()) {
    if (input && input->hasOneUse() && GraphValue::of(input)->kind == GraphValue::Kind::Weight)
      bytes -= std::ssize(input->constant().bytes());
  }
  return bytes;
}

Rewrite foldConstant(const Node& node) {
  const auto isKnown = [](const Value* value) { return !value || value->constant(); };
  const auto isStatic = [](const Value* value) { return value->type().isStatic(); };
  if (!node.op() || !std::all_of(node.outputs().begin(), node.outputs().end(), isStatic))
    return NoMatch();
  // Inference knows the small ones already, among them those that come from shapes.
  const bool inferred = std::all_of(node.outputs().begin(), node.outputs().end(), isKnown);
  if (!inferred && !(std::all_of(node.inputs().begin(), node.inputs().end(), isKnown) &&
                     isFoldable(*node.op(), {node.output()->type()})))
    return NoMatch();
  if (unpacks(node)) return storedSmall(node);
  if (const int64_t added = addedBytes(node); added > kFoldBudget && !node.is("Constant")) {
    return decline("size-budget", "its value would add {} KiB, and a fold may add {}", added >> 10U,
                   kFoldBudget >> 10U);
  }

  Tensors values;
  for (const Value* result : node.outputs()) values.push_back(result->constant());
  try {
    OpCall call = callOf(node);
    call.portable = true;
    if (!inferred) values = runCall(*node.op(), call);
  } catch (const Error& error) {
    return decline("cannot-evaluate", "its inputs are constant, but {}", error.what());
  }
  Patch patch;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i]) return NoMatch();
    patch.replace(node.output(i), patch.constant(values[i]));
  }
  return patch;
}

}  // namespace

Rule foldConstants() { return {"constant", {}, foldConstant}; }

}  // namespace ceras::passes
