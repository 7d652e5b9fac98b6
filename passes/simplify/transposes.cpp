// Moves a Transpose up through the layers that do not care for the order of the axes, until it
// meets other Transposes and cancels. This undoes the conversion of channels-last models:
//
//   Transpose(f(Transpose(x), Transpose(y), c))  =>  f(x, y, c')
#include <algorithm>

#include "common/match.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"
#include "ops/reduce.hpp"
#include "ops/slice.hpp"
#include "passes.hpp"
#include "rewrite/activations.hpp"

namespace ceras::passes {
namespace {

const Node* transposeBefore(const Value* value) {
  const Node* node = producerOf(value, "Transpose");
  return node && node->attrs().has("perm") ? node : nullptr;
}

bool isReduction(const Node& node) {
  return node.op() && node.type().starts_with("Reduce") && node.domain().empty();
}

/// Builds Transpose(value, perm) as far up as it goes.
class TransposeLifter {
 public:
  explicit TransposeLifter(const Node& root) : root_(root), perm_(root.attrs().ints("perm")) {}

  Rewrite run() {
    const Patch::Ref result = lift(root_.input(0));
    // With nothing to cancel, it still pays to bring a Pad next to the Conv that can absorb it.
    const Value* output = root_.output();
    const bool feedsConv =
        output->hasOneUse() && output->uses()[0].node && output->uses()[0].node->is("Conv");
    if (blocked_ || added_ > 1 || (met_ == 0 && !(feedsConv && liftedPad_))) return NoMatch();
    patch_.replace(output, result);
    return std::move(patch_);
  }

 private:
  static constexpr int kMostLayers = 12;

  Patch::Ref transposeOf(const Value* x, const Ints& perm) {
    if (std::is_sorted(perm.begin(), perm.end())) return x;
    ++added_;
    return patch_.add("Transpose", {x}, {{"perm", perm}}, root_.name());
  }

  Patch::Ref lift(const Value* value) {
    if (!value || scalarOf(value)) return value;
    if (const Node* earlier = transposeBefore(value); earlier && hasFullRank(value)) {
      ++met_;
      Ints both = perm_;
      for (int64_t& axis : both) axis = earlier->attrs().ints("perm")[axis];
      return transposeOf(earlier->input(0), both);
    }
    if (const Tensor& constant = value->constant();
        isNumeric(constant.dtype()) && constant.size() > 0 &&
        (value->hasOneUse() || constant.size() <= kLargestCopy)) {
      Ints shape = constant.shape();
      shape.insert(shape.begin(), perm_.size() - shape.size(), 1);
      return patch_.constant(ops::transposed(constant.reshaped(shape), perm_), value->name());
    }
    blocked_ = blocked_ || !hasFullRank(value);
    const Node* node = value->producer();
    const bool movable = node && node->op() && !hostOf(*node) && value->hasOneUse() && !blocked_ &&
                         ++layers_ <= kMostLayers;
    if (const auto lifted = movable ? liftThrough(*node) : std::nullopt) return *lifted;
    return transposeOf(value, perm_);
  }

  std::optional<Patch::Ref> liftThrough(const Node& node) {
    Attrs attrs = node.attrs();
    Patch::Refs operands;
    if (node.is("Concat")) {
      attrs.set("axis", positionOf(ops::normalizeAxis(attrs.integer("axis"), std::ssize(perm_))));
    } else if (node.is("Pad")) {
      const auto pads = ops::padAmounts(callOf(node));
      if (!pads) return std::nullopt;
      Ints moved;
      for (const int64_t side : {int64_t{0}, std::ssize(perm_)}) {
        for (const int64_t axis : perm_) moved.push_back((*pads)[side + axis]);
      }
      attrs.set("pads", moved);
      operands = {lift(node.input(0)), {}, node.input(2)};
      liftedPad_ = true;
    } else if (isReduction(node) && attrs.integer("keepdims") != 0) {
      auto axes = ops::reducedAxes(callOf(node));
      if (!axes || axes->empty()) return std::nullopt;
      for (int64_t& axis : *axes) axis = positionOf(axis);
      attrs.set("axes", *axes);
      operands = {lift(node.input(0))};
    } else if (!node.op()->has(OpDef::Elementwise)) {
      return std::nullopt;
    }
    if (operands.empty()) {
      for (const Value* input : node.inputs()) operands.push_back(lift(input));
    }
    return patch_.add(node.op()->key(), operands, attrs, node.name());
  }

  bool hasFullRank(const Value* value) const { return value->type().rank() == std::ssize(perm_); }
  int64_t positionOf(int64_t axis) const {
    return std::find(perm_.begin(), perm_.end(), axis) - perm_.begin();
  }

  /// A constant that others read too is copied only up to this many elements.
  static constexpr int64_t kLargestCopy = 4096;

  const Node& root_;
  Ints perm_;
  Patch patch_;
  int layers_ = 0;
  int met_ = 0;
  int added_ = 0;
  bool liftedPad_ = false;
  bool blocked_ = false;
};

Rewrite liftTranspose(const Node& root) {
  const Value* x = root.input(0);
  if (!root.attrs().has("perm") || x->constant()) return NoMatch();
  return TransposeLifter(root).run();
}

/// Reduce(Transpose(x))  =>  Reduce(x), if the axes that remain stay in order.
Rewrite transposeIntoReduction(const Node& node) {
  const Node* transpose = isReduction(node) ? transposeBefore(node.input(0)) : nullptr;
  auto axes = transpose && node.attrs().integer("keepdims") == 0 ? ops::reducedAxes(callOf(node))
                                                                 : std::nullopt;
  if (!axes || axes->empty()) return NoMatch();
  Ints kept = transpose->attrs().ints("perm");
  for (int64_t& axis : *axes) axis = kept[axis];
  std::erase_if(kept, [&](int64_t axis) { return ops::contains(*axes, axis); });
  if (!std::is_sorted(kept.begin(), kept.end())) return NoMatch();
  Attrs attrs = node.attrs();
  attrs.set("axes", *axes);
  return rebuild(node, node.type(), {transpose->input(0)}, attrs);
}

Rewrite transposeIntoGemm(const Node& gemm) {
  for (const size_t side : {0, 1}) {
    const Node* transpose = transposeBefore(gemm.input(side));
    if (!transpose || transpose->attrs().ints("perm") != Ints{1, 0}) continue;
    const std::string flag = side == 0 ? "transA" : "transB";
    Attrs attrs = gemm.attrs();
    attrs.set(flag, int64_t{attrs.integer(flag) == 0 ? 1 : 0});
    Patch::Refs operands = operandsOf(gemm);
    operands[side] = transpose->input(0);
    return rebuild(gemm, "Gemm", operands, attrs);
  }
  return NoMatch();
}

}  // namespace

std::vector<Rule> transposeRules() {
  return {{"transposes", {"Transpose"}, liftTranspose},
          {"reduce-transpose",
           {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"},
           transposeIntoReduction},
          {"gemm-transpose", {"Gemm"}, transposeIntoGemm}};
}

}  // namespace ceras::passes
