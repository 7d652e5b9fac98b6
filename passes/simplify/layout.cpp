// Composes and cancels the operators that only move or retype data.
#include <algorithm>

#include "common/match.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/slice.hpp"
#include "passes.hpp"

namespace ceras::passes {
namespace {

// Reshape and Expand

/// A node that changes only the shape. That includes a Transpose that moves only axes of size 1.
bool isReshaping(const Node* node) {
  if (!node || !node->op() || !node->input(0) || ops::has(node, OpDef::Alias)) return false;
  if (node->op()->has(OpDef::View)) return true;
  if (!node->is("Transpose") || !node->attrs().has("perm")) return false;
  Ints moved = node->attrs().ints("perm");
  std::erase_if(moved, [&](int64_t axis) { return node->input(0)->type().dim(axis).is(1); });
  return std::is_sorted(moved.begin(), moved.end());
}

/// A constant shape operand that takes `source` to the shape of `node`'s result on every run:
/// numbers, a 0 for an axis that stays, and at most one -1.
std::optional<Ints> constantTarget(const Node& node, const TensorType& source) {
  const TensorType& result = node.output()->type();
  if (!result.shape) return std::nullopt;
  Ints target;
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    const Dim dim = result.dim(axis);
    if (dim.is(0)) return std::nullopt;
    target.push_back(dim.known() ? dim.value() : dim.sameAs(source.dim(axis)) ? 0 : -1);
  }
  const auto open = std::count(target.begin(), target.end(), -1);
  if (open > 1) return std::nullopt;
  // Beside an axis of size 0, such as "no detections", a -1 fails. So it must have been there.
  const auto asked = node.is("Reshape") ? ops::symbolicInts(callOf(node), 1) : std::nullopt;
  const bool wasOpen =
      asked && std::any_of(asked->begin(), asked->end(), [](const Dim& d) { return d.is(-1); });
  return open == 1 && ops::contains(target, 0) && !wasOpen ? std::nullopt : std::optional(target);
}

Rewrite composeReshapes(const Node& node) {
  if (!isReshaping(&node)) return NoMatch();
  const Node* before = node.input(0)->producer();
  const bool computedShape = node.is("Reshape") && !node.input(1)->constant();
  for (const Value* x : {isReshaping(before) ? before->input(0) : nullptr,
                         computedShape ? node.input(0) : nullptr}) {
    if (const auto target = x ? constantTarget(node, x->type()) : std::nullopt)
      return rebuild(node, "Reshape", {x}, {{"shape", *target}});
  }
  return NoMatch();
}

/// f(Expand(x), y)  =>  f(x, y), where f broadcasts x that far anyway.
Rewrite dropExpand(const Node& node) {
  for (const size_t side : {0, 1}) {
    const Node* expand = producerOf(node.input(side), "Expand");
    const TensorType& other = node.input(1 - side)->type();
    if (!expand || !expand->input(0)->type().shape || !other.shape) continue;
    if (!sameShape({other.dtype, ops::broadcast(*expand->input(0)->type().shape, *other.shape)},
                   node.output()->type()))
      continue;
    Patch::Refs operands = operandsOf(node);
    operands[side] = expand->input(0);
    return rebuild(node, node.type(), operands, node.attrs());
  }
  return NoMatch();
}

// Slice and Concat

Rewrite composeSlices(const Node& second) {
  const Node* first = producerOf(second.input(0), "Slice");
  if (!first) return NoMatch();
  auto slices = ops::sliceAxes(callOf(*first));
  const auto later = ops::sliceAxes(callOf(second));
  if (!slices || !later) return NoMatch();
  for (const ops::SliceAxis& slice : *later) {
    const auto earlier = std::find_if(slices->begin(), slices->end(),
                                      [&](const auto& s) { return s.axis == slice.axis; });
    if (earlier == slices->end()) {
      slices->push_back(slice);
    } else if (earlier->count.known()) {
      *earlier = {slice.axis, earlier->start + slice.start * earlier->step, 0,
                  slice.count.value() > 1 ? earlier->step * slice.step : 1, slice.count};
    } else {
      return NoMatch();
    }
  }
  Ints starts;
  Ints ends;
  Ints axes;
  Ints steps;
  for (ops::SliceAxis slice : *slices) {
    if (slice.count.is(0)) return NoMatch();
    if (slice.count.known()) {
      slice.end = slice.start + (slice.count.value() - 1) * slice.step + (slice.step > 0 ? 1 : -1);
      if (slice.end < 0) slice.end = -kMaxDim - 1;  // Before the first element; -1 is the last.
    }
    starts.push_back(slice.start);
    ends.push_back(slice.end);
    axes.push_back(slice.axis);
    steps.push_back(slice.step);
  }
  Attrs attrs{{"starts", starts}, {"ends", ends}, {"axes", axes}};
  if (!ops::allEqual(steps, 1)) attrs.set("steps", steps);
  return rebuild(second, "Slice", {first->input(0)}, attrs);
}

/// The axis of a Concat, from the front; -1 for any other node or an unknown rank.
int64_t concatAxis(const Node* node) {
  if (!node || !node->is("Concat") || node->output()->type().rank() < 1) return -1;
  return ops::normalizeAxis(node->attrs().integer("axis"), node->output()->type().rank());
}

/// Takes in the parts of Concats along the same axis, and drops the empty parts.
Rewrite flattenConcat(const Node& concat) {
  const int64_t axis = concatAxis(&concat);
  const auto isInner = [&](const Value* value) {
    return value->hasOneUse() && concatAxis(value->producer()) == axis;
  };
  // An inner Concat waits for the outermost one, which keeps a long chain linear.
  if (axis < 0 || (isInner(concat.output()) && concatAxis(concat.output()->uses()[0].node) == axis))
    return NoMatch();
  Patch::Refs parts;
  bool changed = false;
  for (std::vector<const Value*> pending(concat.inputs().rbegin(), concat.inputs().rend());
       !pending.empty();) {
    const Value* part = pending.back();
    pending.pop_back();
    if (isInner(part)) {
      pending.insert(pending.end(), part->producer()->inputs().rbegin(),
                     part->producer()->inputs().rend());
    } else if (!part->type().dim(axis).is(0)) {
      parts.emplace_back(part);
      continue;
    }
    changed = true;
  }
  return changed && !parts.empty() ? Rewrite(rebuild(concat, "Concat", parts, concat.attrs()))
                                   : NoMatch();
}

// Cast

/// The first of two casts can go if it loses nothing.
Rewrite composeCasts(const Node& second) {
  const Node* first = producerOf(second.input(0), "Cast");
  if (!first) return NoMatch();
  const DType from = first->input(0)->type().dtype;
  const DType middle = first->output()->type().dtype;
  const DType to = second.output()->type().dtype;
  // Out of range, an integer wraps and a float does not.
  const bool sameOverflow =
      isFloat(from) == isFloat(middle) || isFloat(to) || castIsLossless(from, to);
  if (!castIsLossless(from, middle) || !isNumeric(to) || !sameOverflow) return NoMatch();
  return rebuild(second, "Cast", {first->input(0)}, second.attrs());
}

Rewrite castLikeToCast(const Node& node) {
  const DType to = node.input(1)->type().dtype;
  if (to == DType::Unknown) return NoMatch();
  Attrs attrs = node.attrs();
  attrs.set("to", static_cast<int64_t>(to));
  return rebuild(node, "Cast", {node.input(0)}, attrs);
}

}  // namespace

std::vector<Rule> layoutRules() {
  return {

      {"reshapes", {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}, composeReshapes},
      {"expand", {"Add", "Sub", "Mul", "Div"}, dropExpand},
      {"slices", {"Slice"}, composeSlices},
      {"concats", {"Concat"}, flattenConcat},
      {"casts", {"Cast"}, composeCasts},
      {"cast-like", {"CastLike"}, castLikeToCast}};
}

}  // namespace ceras::passes
