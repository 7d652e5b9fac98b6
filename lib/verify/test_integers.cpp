#include "verify/test_integers.hpp"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "ceras/op.hpp"
#include "ir/dtype.hpp"
#include "ops/facts.hpp"

namespace ceras {
namespace {

struct Interval {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  static Interval of(DType dtype) {
    if (bitsOf(dtype) == 64) return {};  // A uint64 takes the same bits.
    const auto [low, high] = rangeOf(dtype);
    return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
  }
  static Interval below(const Dim& size) { return {0, size.known() ? size.value() - 1 : 1}; }

  /// Stays as it is if the two have nothing in common.
  void keepWithin(const Interval& other) {
    const Interval common{std::max(low, other.low), std::min(high, other.high)};
    if (common.low <= common.high) *this = common;
  }
  /// Any number, wrapped into the interval.
  int64_t wrap(int64_t number) const {
    if (number >= low && number <= high) return number;
    const uint64_t count = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
    return static_cast<int64_t>(static_cast<uint64_t>(low) + static_cast<uint64_t>(number) % count);
  }
};

Dim sizeAlongAxis(const Node& node) {
  const TensorType& x = node.input(0)->type();
  const int64_t axis = node.attrs().integer("axis");
  return x.dim(axis < 0 ? axis + x.rank() : axis);
}

/// What the layers before `value` can give. A rewrite may rely on it.
Interval produced(const Value& value, int steps = 16) {
  const Node* node = value.producer();
  Interval interval = isInteger(value.type().dtype) || value.type().dtype == DType::Bool
                          ? Interval::of(value.type().dtype)
                          : Interval();
  if (!node || steps == 0) return interval;
  const GraphNode& layer = GraphNode::of(*node);
  if (node->is("ArgMax") || node->is("ArgMin") || (node->is("TopK") && &value != node->output()))
    return Interval::below(sizeAlongAxis(*node));
  if (layer.isStandard("NonZero") || layer.isStandard("NonMaxSuppression")) return {0, 1};
  const OpDef* op = node->op();
  if (op && (ops::has(node, OpDef::Converts) ||
             (op->has(OpDef::Moves) && ops::movedOperands(*node) == 1))) {
    const Interval source = produced(*node->input(0), steps - 1);
    if (source.low >= interval.low && source.high <= interval.high) return source;
  }
  const auto bound = [&](size_t index, int64_t fallback) {
    const Value* given = node->input(index);
    return given && given->constant() ? given->constant().values<int64_t>().at(0) : fallback;
  };
  if (node->is("Clip")) interval.keepWithin({bound(1, interval.low), bound(2, interval.high)});
  return interval;
}

/// Follows an integer through the layers that compute other integers from it.
class Readers {
 public:
  explicit Readers(const Value& value) { follow(value, true); }

  Interval taken;
  bool index = false;

 private:
  static constexpr size_t kMostValues = 256;

  /// `unchanged`: the elements are still those of the first value.
  void follow(const Value& value, bool unchanged) {
    if (seen_.size() > kMostValues || !seen_.insert(&value).second) return;
    for (const Use& use : value.uses()) {
      if (use.node) read(GraphNode::of(*use.node), use.index, unchanged);
    }
  }

  void read(const GraphNode& node, size_t slot, bool unchanged) {
    if (node.body) follow(*node.body->inputs()[slot], unchanged);
    for (const Subgraph& subgraph : node.subgraphs) {
      const auto outer = node.captured(subgraph);
      const auto at = &node.reads()[slot] - outer.data();
      if (at >= 0 && at < std::ssize(outer)) follow(*subgraph.graph->captures()[at], unchanged);
    }
    const OpDef* op = node.op();
    if (op && (op->has(OpDef::ShapeOnly) || node.is("ArgMax") || node.is("ArgMin"))) return;
    if (op && (node.is("Range") || op->operands[std::min(slot, op->operands.size() - 1)].element ==
                                       OperandSpec::Index)) {
      const bool gathers = unchanged && (node.is("Gather") || node.is("GatherElements"));
      taken.keepWithin(Interval::below(gathers ? sizeAlongAxis(node) : Dim()));
      index = true;
      return;
    }
    if (node.is("Pow")) taken.keepWithin({0, 3});
    if (slot == 1 && (node.is("Div") || node.is("Mod"))) taken.keepWithin({.low = 1});
    for (const Value* result : node.outputs()) {
      if (isInteger(result->type().dtype))
        follow(*result,
               unchanged && op && (op->has(OpDef::Moves) || ops::has(&node, OpDef::Converts)));
    }
  }

  std::unordered_set<const Value*> seen_;
};

}  // namespace

Tensor testIntegers(const Value& value, DType dtype, const Ints& shape, Reach reach,
                    Random& random) {
  Interval interval = Interval::of(dtype);
  interval.keepWithin(produced(value));
  interval.keepWithin(Readers(value).taken);
  if (reach == Reach::Bits) interval.keepWithin({0, 1});
  if (reach == Reach::Usual && bitsOf(dtype) > 16)
    interval.keepWithin({isSigned(dtype) ? -128 : 0, 255});
  Tensor numbers = Tensor::allocate(DType::Int64, shape);
  int64_t* first = numbers.mutableData<int64_t>();
  std::generate_n(first, numbers.size(), [&] {
    const auto number = static_cast<int64_t>(random.bits());
    return interval.wrap(reach == Reach::Whole ? number >> (random.bits() % 64) : number);
  });
  for (const int64_t extreme : {interval.low, interval.high}) {
    if (reach == Reach::Whole && numbers.size() > 0)
      first[random.bits() % numbers.size()] = extreme;
  }
  return numbers.as(dtype);
}

bool indexes(const Value& value) { return Readers(value).index; }

}  // namespace ceras
