// f(x)  =>  x, where f changes nothing.
#include <algorithm>

#include "common/match.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/slice.hpp"
#include "ops/window.hpp"
#include "passes.hpp"
#include "rewrite/commit.hpp"

namespace ceras::passes {
namespace {

bool isFilledWith(const Value* value, double number) {
  const Tensor& constant = value->constant();
  if (!isNumeric(constant.dtype()) || constant.size() == 0) return false;
  if (constant.part(0, 1).values<double>()[0] != number) return false;
  const std::vector<double> elements = constant.values<double>();
  return std::count(elements.begin(), elements.end(), number) == constant.size();
}

/// x + 0, 1 * x and the like, unless the constant widens x by broadcasting.
const Value* operandBesideNeutral(const Node& node) {
  const double neutral = node.is("Add") || node.is("Sub") ? 0 : 1;
  for (size_t side = 0; side < (node.op()->has(OpDef::Commutative) ? 2 : 1); ++side) {
    const Value* x = node.input(side);
    const Value* other = node.input(1 - side);
    if ((other->type().rank() == 0 || sameShape(x->type(), node.output()->type())) &&
        isFilledWith(other, neutral))
      return x;
  }
  return nullptr;
}

/// Concat(Split(x)) along one axis, with the parts in order.
const Value* operandOfRejoinedSplit(const Node& concat) {
  const Node* split = concat.input(0)->producer();
  const int64_t rank = concat.output()->type().rank();
  if (!split || !split->is("Split") || rank < 1) return nullptr;
  const auto axis = [&](const Node& node) {
    return ops::normalizeAxis(node.attrs().integer("axis"), rank);
  };
  const bool inOrder = std::equal(concat.inputs().begin(), concat.inputs().end(),
                                  split->outputs().begin(), split->outputs().end());
  return inOrder && axis(concat) == axis(*split) ? split->input(0) : nullptr;
}

/// Where with the same condition everywhere.
const Value* chosenOperand(const Node& where) {
  const Value* x = isFilledWith(where.input(0), 1)   ? where.input(1)
                   : isFilledWith(where.input(0), 0) ? where.input(2)
                                                     : nullptr;
  return x && sameShape(x->type(), where.output()->type()) ? x : nullptr;
}

bool returnsFirstOperand(const Node& node) {
  const TensorType& x = node.input(0)->type();
  const TensorType& y = node.output()->type();
  if (node.is("Identity")) return !needsAlias(node.output(), node.input(0));
  if (node.is("Dropout")) {
    const bool maskIsRead = node.outputs().size() > 1 && !node.output(1)->uses().empty();
    return !maskIsRead && (!node.input(2) || scalarOf(node.input(2)) == 0);
  }
  if (node.is("Cast")) return x.dtype == y.dtype && x.dtype != DType::Unknown;
  if (node.is("Split")) return node.outputs().size() == 1;
  if (node.is("Transpose"))
    return y.shape && node.attrs().ints("perm") == ops::indexRange(y.rank());
  if (node.is("Slice")) {
    const auto slices = ops::sliceAxes(callOf(node));
    return slices &&
           std::all_of(slices->begin(), slices->end(), [](const auto& s) { return s.whole; });
  }
  if (node.is("Pad")) return isFilledWith(node.input(1), 0);
  if (node.is("MaxPool") || node.is("AveragePool")) {
    const auto window = ops::Window::of(node);
    return window && ops::allEqual(window->kernel, 1) && ops::allEqual(window->strides, 1) &&
           !window->padded();
  }
  if (node.op()->operands[0].arity == OperandSpec::Variadic) return node.inputs().size() == 1;
  return sameShape(x, y);  // A view, Expand or Tile.
}

Rewrite removeNoOp(const Node& node) {
  const Value* x = nullptr;
  if (node.is("Add") || node.is("Sub") || node.is("Mul") || node.is("Div") || node.is("Pow")) {
    x = operandBesideNeutral(node);
  } else if (node.is("Where")) {
    x = chosenOperand(node);
  } else if (returnsFirstOperand(node)) {
    x = node.input(0);
  } else if (node.is("Concat")) {
    x = operandOfRejoinedSplit(node);
  }
  return x ? Rewrite(forward(node, x)) : NoMatch();
}

}  // namespace

Rule removeNoOps() {
  return {"no-op",
          {"Identity", "Dropout",     "Cast",    "Split",  "Transpose", "Slice", "Pad",
           "MaxPool",  "AveragePool", "Concat",  "Sum",    "Mean",      "Max",   "Min",
           "Reshape",  "Flatten",     "Squeeze", "Expand", "Tile",      "Add",   "Sub",
           "Mul",      "Div",         "Pow",     "Where"},
          removeNoOp};
}

}  // namespace ceras::passes
