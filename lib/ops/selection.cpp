// Operators that select by score: TopK and NonMaxSuppression. Of equal scores the first one wins.
#include <algorithm>
#include <cmath>
#include <queue>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

Dim keptCount(const OpCall& call) {
  if (call.attrs.has("k")) return call.attrs.integer("k");
  if (call.type(1).isStatic() && product(call.type(1).dims()) != 1)
    fail("'k' must be one number, but is {}", call.type(1).str());
  if (const auto known = constantInts(call, 1)) return known->front();
  return symbolicInts(call, 1).value_or(Shape(1)).front();
}

Types inferTopK(const OpCall& call) {
  const TensorType& x = call.type(0);
  const Dim k = keptCount(call);
  if (k.known() && k.value() < 0) fail("k is {}, but must not be negative", k.value());
  std::optional<Shape> shape = x.shape;
  if (shape) {
    Dim& size = (*shape)[normalizeAxis(call.attrs.integer("axis"), x.rank())];
    if (k.known() && size.known() && k.value() > size.value())
      fail("k is {}, but the axis has {}", k.value(), counted(size.value(), "element"));
    size = k;
  }
  return {{x.dtype, shape}, {DType::Int64, shape}};
}

/// `best` are the results and the runner-up, in their order.
bool hasTies(plan::Builder& build, const Array& best, int64_t axis) {
  const int64_t pairs = best.shape[axis] - 1;
  const Array ties = build.binary(kernels::Binary::Equal, best.sliced(axis, 0, pairs),
                                  best.sliced(axis, 1, pairs));
  return !allEqual(build.tensor(ties).values<int64_t>(), 0);
}

Arrays lowerTopK(const CallSite& site) {
  plan::Builder& build = site.build;
  const Attrs& attrs = site.call.attrs;
  const Array& x = site.operands[0];
  const int64_t axis = normalizeAxis(attrs.integer("axis"), x.rank());
  const int64_t k = site.shape()[axis];
  const bool largest = attrs.integer("largest") != 0;
  const Array keys = x.dtype() == DType::UInt64 ? x : build.cast(x, build.exactType(x.dtype()));
  if (site.call.portable) {
    refuseToFoldIf(attrs.integer("sorted") == 0 && k > 1, site.call,
                   "the order of unsorted results");
    const Array best = build.takeElements(
        keys, axis, build.sort(keys, axis, std::min(k + 1, x.shape[axis]), largest));
    refuseToFoldIf(hasTies(build, isFloat(x.dtype()) ? best : build.cast(best, DType::Int64), axis),
                   site.call, "the order of equal elements");
  }
  const Array indices = build.sort(keys, axis, k, largest);
  Arrays results{build.takeElements(x, axis, indices), indices};
  results.resize(site.results.size());
  return results;
}

/// Before opset 10, k was an attribute.
OpDef defineTopK(bool takesAttribute) {
  OpDef op{.name = "TopK",
           .since = takesAttribute ? kFirstOpset : 10,
           .until = takesAttribute ? 9 : kLastOpset,
           .operands = {operand("x")},
           .attrs = {intAttr("axis", -1), intAttr("largest", 1, 11), intAttr("sorted", 1, 11)},
           .maxOutputs = 2,
           .infer = inferTopK,
           .run = Lowered{lowerTopK},
           .routes = allAxesButOne};
  if (takesAttribute) {
    op.attrs.push_back(requiredAttr("k", int64_t{}));
  } else {
    op.operands.push_back(operand("k", OperandSpec::Index));
  }
  return op;
}

Types inferSuppression(const OpCall& call) {
  expectRank(call, 0, 3, "the boxes");
  expectRank(call, 1, 3, "the scores");
  const TensorType& boxes = call.type(0);
  const TensorType& scores = call.type(1);
  unify(boxes.dim(0), scores.dim(0), "the batches of the boxes and of the scores");
  unify(boxes.dim(1), scores.dim(2), "the numbers of boxes and of scores");
  unify(4, boxes.dim(2), "the coordinates that a box needs and those that it has");
  return {{DType::Int64, Shape{Dim(), 3}}};
}

/// An empty operand counts as omitted.
template <class T>
std::optional<T> optionalNumber(const OpCall& call, size_t index, std::string_view name) {
  if (!call.has(index) || call.value(index).size() == 0) return std::nullopt;
  if (call.value(index).size() > 1)
    fail("'{}' must be one number, but is {}", name, call.type(index).str());
  return call.value(index).values<T>()[0];
}

/// It is rounded as the specification's own code rounds it, since a threshold decides on it.
template <class T>
class Box {
 public:
  Box(const T* numbers, bool centred) {
    for (const int axis : {0, 1}) {
      const T a = numbers[axis];
      const T b = numbers[axis + 2];
      low_[axis] = centred ? a - b / 2 : std::min(a, b);
      high_[axis] = centred ? a + b / 2 : std::max(a, b);
    }
  }

  /// Whether the intersection is not empty, and more than this share of the union.
  bool overlaps(const Box& other, T share) const {
    const T height = std::min(high_[0], other.high_[0]) - std::max(low_[0], other.low_[0]);
    const T width = std::min(high_[1], other.high_[1]) - std::max(low_[1], other.low_[1]);
    if (std::min(height, width) <= 0) return false;
    return height * width / (area() + other.area() - height * width) > share;
  }

 private:
  T area() const { return (high_[0] - low_[0]) * (high_[1] - low_[1]); }

  std::array<T, 2> low_;
  std::array<T, 2> high_;
};

template <class T>
class Suppression {
 public:
  explicit Suppression(const OpCall& call)
      : boxes_(call.value(0).as(kDTypeOf<T>)),
        scores_(call.value(1).as(kDTypeOf<T>)),
        centred_(call.attrs.integer("center_point_box") != 0),
        most_(optionalNumber<int64_t>(call, 2, "max_output_boxes_per_class").value_or(0)),
        overlap_(optionalNumber<T>(call, 3, "iou_threshold").value_or(0)),
        threshold_(optionalNumber<T>(call, 4, "score_threshold")) {}

  Tensor run() {
    const int64_t classes = scores_.shape()[1];
    const int64_t count = scores_.shape()[2];
    Ints selected;
    for (int64_t row = 0; row * count < scores_.size(); ++row) {
      const int64_t batch = row / classes;
      for (const int64_t box :
           select(boxes_.data<T>() + 4 * batch * count, scores_.data<T>() + row * count, count))
        selected.insert(selected.end(), {batch, row % classes, box});
    }
    return Tensor::of({std::ssize(selected) / 3, 3}, selected);
  }

 private:
  /// For one class. A heap orders no more candidates than are looked at. NaN comes last.
  Ints select(const T* boxes, const T* scores, int64_t count) const {
    std::vector<std::pair<T, int64_t>> candidates;
    for (int64_t i = 0; i < count; ++i) {
      if (!threshold_ || scores[i] > *threshold_)
        candidates.emplace_back(std::isnan(scores[i]) ? -HUGE_VALF : scores[i], -i);
    }
    std::priority_queue queue(std::less<>(), std::move(candidates));
    std::vector<Box<T>> kept;
    Ints indices;
    for (; !queue.empty() && std::ssize(kept) < most_; queue.pop()) {
      const int64_t index = -queue.top().second;
      const Box<T> box(boxes + 4 * index, centred_);
      if (std::any_of(kept.begin(), kept.end(),
                      [&](const Box<T>& other) { return box.overlaps(other, overlap_); }))
        continue;
      kept.push_back(box);
      indices.push_back(index);
    }
    return indices;
  }

  Tensor boxes_;
  Tensor scores_;
  bool centred_;
  int64_t most_;
  T overlap_;
  std::optional<T> threshold_;
};

/// No plan holds a result whose size depends on values, so it has no kernel in lib/kernels.
Tensors runSuppression(const OpCall& call, const Types& /*results*/) {
  return {plan::Builder().floatType(call.type(0).dtype) == DType::Float64
              ? Suppression<double>(call).run()
              : Suppression<float>(call).run()};
}

}  // namespace

void addSelections(OpRegistry& registry) {
  for (const bool takesAttribute : {false, true}) registry.add(defineTopK(takesAttribute));
  registry.add({.name = "NonMaxSuppression",
                .since = 10,
                .operands = {operand("boxes"), operand("scores", OperandSpec::Same),
                             optionalOperand("max_output_boxes_per_class", OperandSpec::Index),
                             optionalOperand("iou_threshold"), optionalOperand("score_threshold")},
                .attrs = {intAttr("center_point_box", 0)},
                .accepts =
                    [](const Attrs& attrs) {
                      return contains({0, 1}, attrs.integer("center_point_box"));
                    },
                .infer = inferSuppression,
                .run = runSuppression});
}

}  // namespace ceras::ops
