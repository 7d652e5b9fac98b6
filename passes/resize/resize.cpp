#include "resize/resize.hpp"

#include <algorithm>
#include <unordered_set>

#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/integer.hpp"
#include "ops/vision.hpp"
#include "resize/extent.hpp"
#include "rewrite/commit.hpp"

namespace ceras::passes {
namespace {

using Extents = std::vector<Extent>;

class Resizer {
 public:
  explicit Resizer(Graph& graph) : graph_(graph) {
    for (const Value* input : graph.inputs()) remember(input);
    for (const Value& weight : graph.weights()) fixed_.insert(&weight);
    for (const GraphNode& node : graph.nodes()) {
      const bool isFixed = node.op() && std::ranges::all_of(node.reads(), [&](auto* x) {
                             return !x || fixed_.contains(x);
                           });
      for (const Value* y : node.outputs()) {
        remember(y);
        if (isFixed) fixed_.insert(y);
      }
    }
  }

  void run(const std::map<const Value*, Ints>& shapes) {
    for (const auto& [input, shape] : shapes) {
      graph_.edit(*input).setType(TensorType::of(input->type().dtype, shape));
      follow(*input, {});
    }
    for (GraphNode& node : graph_.nodes()) {
      if (node.erased()) continue;
      const Values reads(node.reads().begin(), node.reads().end());
      const auto reshaped =
          withContext([&] { return node.describe(); }, [&] { return adapt(node); });
      infer(node);
      for (const Value* y : node.outputs()) follow(*y, reads);
      if (reshaped) extents_[node.output()] = *reshaped;
      withContext([&] { return node.describe(); }, [&] { refuseFixedPositions(node); });
    }
    eraseDead(graph_, std::move(replaced_));
    graph_.releaseUnusedWeights();
    graph_.compact();
  }

 private:
  void remember(const Value* value) {
    if (value->type().isStatic()) old_[value] = value->type().dims();
  }
  bool hasChanged(const Value* value) const { return extents_.contains(value); }

  void replaceOperand(GraphNode& node, size_t index, Tensor constant) {
    const Value* old = node.input(index);
    if (old->producer()) replaced_.push_back(&graph_.edit(*old->producer()));
    const Value* fresh = graph_.addWeight(old->name(), std::move(constant));
    fixed_.insert(fresh);
    Graph::setOperand(node, index, fresh);
  }

  /// Returns the extents of a view's result.
  std::optional<Extents> adapt(GraphNode& node) {
    const bool readsChanged =
        std::ranges::any_of(node.reads(), [&](auto* x) { return hasChanged(x); });
    if (node.is("Resize")) adaptSizes(node);
    if (!readsChanged) return std::nullopt;
    if (ops::isIntegerLayer(node) || ops::isVisionLayer(node))
      fail("it was made for the old size; resize the float model, and then run the other steps");
    if (!node.op() && !node.body) fail("its operator is not known, so neither is its new size");
    if (ops::has(&node, OpDef::Elementwise)) continueConstants(node);
    if (!hasChanged(node.input(0)) || !old_.contains(node.output())) return std::nullopt;
    if (ops::has(&node, OpDef::Slides) && !ops::linearFormOf(node)) adaptWindow(node);
    if (!ops::has(&node, OpDef::View)) return std::nullopt;
    auto extents = regrouped(extents_[node.input(0)], old_[node.output()]);
    if (!node.is("Reshape")) return extents;
    if (!extents && fixed_.contains(node.input(1)))
      fail("its shape {} fixes the input's size", listText(old_[node.output()]));
    Ints shape;
    for (const Extent& extent : extents.value_or(Extents())) shape.push_back(newSizeOf(extent));
    if (extents && fixed_.contains(node.input(1))) replaceOperand(node, 1, Tensor::ofInts(shape));
    return extents;
  }

  void continueConstants(GraphNode& node) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      for (const Value* other : Values(node.inputs().begin(), node.inputs().end())) {
        if (!fixed_.contains(node.input(i)) || !hasChanged(other)) continue;
        int64_t axis = node.input(i)->type().rank() - other->type().rank();
        for (const Extent& extent : extents_[other]) {
          const Value* constant = node.input(i);
          const int64_t size = constant->type().dim(axis++).value();
          if (size < 2 || size != oldSizeOf(extent) || !changes(extent) ||
              !continued_.emplace(&node, i, axis).second)
            continue;
          const Tensor numbers = evaluate({&constant, 1}, {}).results[0];
          const Tensor longer = numbers ? continued(numbers, axis - 1, extent) : Tensor();
          if (!longer)
            fail("its constant has numbers for each position, which fixes the input's size");
          replaceOperand(node, i, longer);
        }
      }
    }
  }

  /// A pool over the whole image stays one.
  void adaptWindow(GraphNode& node) {
    const Ints& old = old_[node.input(0)];
    const Ints now = node.input(0)->type().dims();
    if (node.attrs().has("kernel_shape") &&
        ops::productOf(old_[node.output()], 2, std::ssize(old)) == 1 &&
        node.attrs().ints("kernel_shape") == Ints(old.begin() + 2, old.end()))
      node.mutableAttrs().set("kernel_shape", Ints(now.begin() + 2, now.end()));
  }

  /// It aims at the size of an image that it will meet, or else keeps its ratio.
  void adaptSizes(GraphNode& node) {
    constexpr size_t kSizes = 3;
    const Value* x = node.input(0);
    const Value* sizes = node.input(kSizes);
    if (!fixed_.contains(sizes) || fixed_.contains(x) || !old_.contains(x) ||
        !old_.contains(node.output()) || !x->type().isStatic() ||
        product(sizes->type().dims()) == 0)
      return;
    Ints shape = old_[node.output()];
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const int64_t old = old_[x][axis];
      const int64_t now = x->type().dim(axis).value();
      const auto known = sizes_.find({axis, shape[axis]});
      if (shape[axis] != old && known != sizes_.end()) {
        shape[axis] = known->second;
      } else if (shape[axis] * now % old == 0) {
        shape[axis] = shape[axis] * now / old;
      } else {
        fail("it scales {} to {}, which gives no whole number for {}", old, shape[axis], now);
      }
    }
    if (shape == old_[node.output()]) return;
    node.mutableAttrs().erase("axes");
    replaceOperand(node, kSizes, Tensor::ofInts(shape));
  }

  void infer(GraphNode& node) {
    try {
      inferNode(graph_, node);
    } catch (const Error& error) {
      if (ops::linearFormOf(node) && hasChanged(node.input(0))) {
        fail("{} fixes the input's size: its weights are for {}, and it would get {}",
             node.describe(), listText(old_[node.input(0)]),
             listText(node.input(0)->type().dims()));
      }
      const auto changed =
          std::ranges::count_if(node.reads(), [&](auto* x) { return hasChanged(x); });
      fail("{}{}", error.what(),
           changed > 1
               ? "; the size must be a multiple of the model's largest stride, which is often 32"
               : "");
    }
  }

  /// A crop or a choice of positions would go on to work, on another part of the image.
  void refuseFixedPositions(const GraphNode& node) {
    const Value* x = node.input(0);
    if (!hasChanged(x) || !(node.is("Slice") || node.is("Gather")) || !old_.contains(node.output()))
      return;
    const int64_t rank = x->type().rank();
    for (int64_t axis = 0; axis < rank; ++axis) {
      const Extent& extent = extents_[x][axis];
      const bool isFixed = node.is("Slice")
                               ? oldSizeOf(extent) != newSizeOf(extent) &&
                                     old_[node.output()][axis] > 1 &&
                                     node.output()->type().dim(axis).is(old_[node.output()][axis])
                               : changes(extent) && fixed_.contains(node.input(1)) &&
                                     product(node.input(1)->type().dims()) > 1 &&
                                     ops::normalizeAxis(node.attrs().integer("axis"), rank) == axis;
      if (isFixed) fail("it takes fixed positions, which fixes the input's size");
    }
  }

  /// An operand's axis that has these two sizes, best at the same place from the end.
  Extent extentLike(int64_t old, int64_t now, int64_t fromEnd, const Values& reads) const {
    Extent best{{old, now}};
    for (const Value* x : reads) {
      for (int64_t axis = 0; hasChanged(x) && axis < x->type().rank(); ++axis) {
        const Extent& extent = extents_.at(x)[axis];
        if (oldSizeOf(extent) != old || newSizeOf(extent) != now) continue;
        if (x->type().rank() - axis == fromEnd && changes(extent)) return extent;
        if (changes(extent)) best = extent;
      }
    }
    return best;
  }

  /// Notes what the axes of a value are made of, if any changes.
  void follow(const Value& y, const Values& reads) {
    if (!old_.contains(&y) || !y.type().isStatic() || y.type().rank() != std::ssize(old_[&y]))
      return;
    const Ints& old = old_[&y];
    const Ints now = y.type().dims();
    Extents extents;
    for (int64_t axis = 0; axis < std::ssize(old); ++axis)
      extents.push_back(extentLike(old[axis], now[axis], std::ssize(old) - axis, reads));
    if (const Node* layer = y.producer(); layer && layer->is("Concat")) {
      const int64_t axis = ops::normalizeAxis(layer->attrs().integer("axis"), y.type().rank());
      AxisPart joined{old[axis], now[axis]};
      for (const Value* x : reads) {
        const int64_t size = x->type().dim(axis).value();
        joined.pieces.push_back(hasChanged(x) ? extents_[x][axis] : Extent{{size, size}});
      }
      extents[axis] = {joined};
    }
    if (std::ranges::none_of(extents, changes)) return;
    for (int64_t axis = 0; axis < std::ssize(old); ++axis) {
      if (old[axis] != now[axis]) sizes_[{axis, old[axis]}] = now[axis];
    }
    extents_[&y] = std::move(extents);
  }

  Graph& graph_;
  std::unordered_map<const Value*, Ints> old_;
  /// Those that depend on no input.
  std::unordered_set<const Value*> fixed_;
  /// Of those that change.
  std::unordered_map<const Value*, Extents> extents_;
  /// What an axis of some old size has become.
  std::map<std::pair<int64_t, int64_t>, int64_t> sizes_;
  /// The layer, the operand and the axis of each constant that is done.
  std::set<std::tuple<const Node*, size_t, int64_t>> continued_;
  std::vector<GraphNode*> replaced_;
};

}  // namespace

void resizeInputs(Graph& graph, const std::map<const Value*, Ints>& shapes) {
  Resizer(graph).run(shapes);
  makeNamesUnique(graph);
}

}  // namespace ceras::passes
