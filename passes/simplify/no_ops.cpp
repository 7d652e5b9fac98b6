// f(x)  =>  x, where f changes nothing.
#include <algorithm>

#include "common/match.hpp"
#include "ops/common.hpp"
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
  const double neutral = node.op()->has(OpDef::Sums) ? 0 : 1;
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

bool keepsAllAxes(const Node& node) {
  const AxisRoutes routes = ops::routesOf(node);
  const int64_t rank = node.output()->type().rank();
  const auto isKept = [&](int64_t axis) { return ops::keepsAxis(routes, 0, axis); };
  return rank >= 0 && rank == node.input(0)->type().rank() &&
         std::ranges::all_of(ops::indexRange(rank), isKept);
}

bool dropsNothing(const Node& dropout) {
  const bool maskIsRead = dropout.outputs().size() > 1 && !dropout.output(1)->uses().empty();
  return !maskIsRead && (!dropout.input(2) || scalarOf(dropout.input(2)) == 0);
}

bool returnsFirstOperand(const Node& node) {
  const OpDef& op = *node.op();
  const TensorType& x = node.input(0)->type();
  const TensorType& y = node.output()->type();
  if (op.has(OpDef::Alias)) return !needsAlias(node.output(), node.input(0));
  if (op.has(OpDef::Converts)) return x.dtype == y.dtype && x.dtype != DType::Unknown;
  if (op.has(OpDef::Slides)) {
    const auto window = ops::Window::of(node);
    return window && ops::allEqual(window->kernel, 1) && ops::allEqual(window->strides, 1) &&
           !window->padded();
  }
  if (op.operands[0].arity == OperandSpec::Variadic) return node.inputs().size() == 1;
  if (op.maxOutputs == SIZE_MAX) return node.outputs().size() == 1;
  return keepsAllAxes(node);
}

/// `find` gives the value that a layer of those types returns, or null.
Rule noOp(std::vector<std::string> roots, std::function<const Value*(const Node&)> find) {
  return {"no-op", std::move(roots), [find = std::move(find)](const Node& node) -> Rewrite {
            const Value* x = find(node);
            return x ? Rewrite(forward(node, x)) : NoMatch();
          }};
}

auto firstOperandIf(bool (*holds)(const Node&)) {
  return [holds](const Node& node) { return holds(node) ? node.input(0) : nullptr; };
}

}  // namespace

std::vector<Rule> noOpRules() {
  const auto padsNothing = [](const Node& pad) { return isFilledWith(pad.input(1), 0); };
  return {
      noOp({"Identity", "Cast", "Split", "Transpose", "Slice", "MaxPool", "AveragePool", "Concat",
            "Sum", "Mean", "Max", "Min", "Reshape", "Flatten", "Squeeze", "Expand", "Tile"},
           firstOperandIf(returnsFirstOperand)),
      noOp({"Dropout"}, firstOperandIf(dropsNothing)),
      noOp({"Pad"}, firstOperandIf(padsNothing)),
      noOp({"Add", "Sub", "Mul", "Div", "Pow"}, operandBesideNeutral),
      noOp({"Where"}, chosenOperand),
      noOp({"Concat"}, operandOfRejoinedSplit)};
}

}  // namespace ceras::passes
