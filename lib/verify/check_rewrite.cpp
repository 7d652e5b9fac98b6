#include "verify/check_rewrite.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "ir/dtype.hpp"
#include "ops/activation.hpp"
#include "ops/common.hpp"
#include "ops/window.hpp"
#include "plan/builder.hpp"
#include "support/memory.hpp"
#include "support/text.hpp"
#include "verify/test_integers.hpp"

namespace ceras {
namespace {

/// Finds the values from which both the old and the new results are computed. It walks up from
/// both sides, latest value first, until every value that the new side reads is one that the old
/// side reads too.
class InputFinder {
 public:
  explicit InputFinder(const StagedPatch& patch) {
    for (const GraphNode* node : patch.nodes()) staged_.insert(node);
    for (const auto& [old, replacement] : patch.replacements()) {
      replaced_.insert(old);
      mark(old, kOld);
      mark(replacement, kNew);
    }
  }

  Values find() {
    Values inputs;
    size_t earliestShared = SIZE_MAX;
    while (!queue_.empty()) {
      const size_t order = queue_.top().first;
      const Value* value = seen_[queue_.top().second];
      queue_.pop();
      const unsigned sides = sides_[value];
      const bool unmatched = sides != (kOld | kNew) && (pendingNew_ > 0 || order >= earliestShared);
      sides_[value] |= kVisited;
      if ((sides & kNew) != 0) --pendingNew_;
      const Node* producer = value->producer();
      if (producer &&
          (mustCompute(value) || (unmatched && canEvaluate(GraphNode::of(*producer))))) {
        for (const Value* read : GraphNode::of(*producer).reads()) mark(read, sides);
        continue;
      }
      inputs.push_back(value);
      if ((sides & kNew) != 0) earliestShared = order;
    }
    return inputs;
  }

 private:
  static constexpr unsigned kOld = 1;
  static constexpr unsigned kNew = 2;
  static constexpr unsigned kVisited = 4;

  /// A rewrite may rely on constants and shapes, so they are never replaced by random numbers.
  bool mustCompute(const Value* value) const {
    return replaced_.contains(value) || staged_.contains(value->producer()) ||
           value->type().contents || isComputable(value);
  }

  void mark(const Value* value, unsigned sides) {
    if (!value || (!value->producer() && value->constant())) return;
    unsigned& known = sides_[value];
    if ((known & kVisited) != 0) return;
    if (known == 0) {
      queue_.emplace(value->producer() ? GraphNode::of(*value->producer()).order : 0, seen_.size());
      seen_.push_back(value);
    }
    if ((sides & ~known & kNew) != 0) ++pendingNew_;
    known |= sides;
  }

  std::set<const Node*> staged_;
  std::set<const Value*> replaced_;
  std::unordered_map<const Value*, unsigned> sides_;
  Values seen_;
  std::priority_queue<std::pair<size_t, size_t>> queue_;  // Order, and index in seen_.
  size_t pendingNew_ = 0;
};

struct FreshInput {
  const Value* value;
  DType dtype;
  Ints shape;
  /// If set, it is used in place of random numbers.
  Tensor fixed;
};

FreshInput describeInput(const Value* value, const Sightings& sightings) {
  TensorType type = typeAsRead(*value);
  Tensor fixed;
  const auto seen = sightings.find(value->name());
  if (seen != sightings.end() && seen->second.type.shape && !contradicts(type, seen->second.type)) {
    const TensorType& sighted = seen->second.type;
    if (!type.shape) type.shape = sighted.shape;
    for (int64_t axis = 0; axis < type.rank(); ++axis) {
      if (sighted.dim(axis).known()) (*type.shape)[axis] = sighted.dim(axis);
    }
    if (type.dtype == DType::Unknown) type.dtype = sighted.dtype;
    if (seen->second.value && indexes(*value)) fixed = seen->second.value;
  }
  // Where nothing is known, a rewrite has to hold for any float image.
  return {value, type.dtype == DType::Unknown ? DType::Float32 : type.dtype, usualShape(type),
          fixed};
}

/// How two test inputs are drawn.
struct Distribution {
  std::array<double, 2> spreads;
  double mean;
  Reach integers;
};
constexpr Distribution kUsual{{1, 1}, 0, Reach::Usual};
/// For layers that take only positive numbers, or only small integers.
constexpr Distribution kTame{{0.25, 0.25}, 1, Reach::Bits};
/// Wide enough to pass the bends of ReLU6 and Hard-Swish, and then a Clip's far bounds.
constexpr Distribution kLarge{{6, 100}, 0, Reach::Whole};

/// A rewrite may rely on the bounds of the activation before it.
Tensor withinBounds(const Tensor& x, const Value& value) {
  const auto [low, high] = ops::boundsOf(value);
  if (std::isinf(low) && std::isinf(high)) return x;
  plan::Builder build;
  const plan::Array wide = plan::Array::of(x.as(DType::Float64));
  return build.tensor(build.activate(wide, {ops::Activation::Clip, low, high})).as(x.dtype());
}

/// As a Slice or a Gather along the channels does.
bool picksChannels(const Node& node) {
  const AxisRoutes routes = ops::has(&node, OpDef::Moves) ? ops::routesOf(node) : AxisRoutes();
  const Ints axes = ops::indexRange(std::max<int64_t>(node.output()->type().rank(), 1));
  return std::ranges::all_of(
      axes, [&](int64_t axis) { return axis == 1 || ops::keepsAxis(routes, 0, axis); });
}

/// Smaller images with the same borders and the same remainders under the strides, if all nodes
/// treat every position alike.
std::optional<std::vector<FreshInput>> shrunk(std::vector<FreshInput> inputs,
                                              std::vector<const GraphNode*> nodes) {
  int64_t period = 2;
  int64_t reach = 1;
  while (!nodes.empty()) {
    const GraphNode* node = nodes.back();
    nodes.pop_back();
    if (isComputable(node->output())) continue;
    if (node->body) {
      for (const GraphNode& inner : node->body->nodes()) nodes.push_back(&inner);
      continue;
    }
    const OpDef* op = node->op();
    if (!op || !(op->has(OpDef::Local) || op->has(OpDef::Elementwise) || picksChannels(*node)))
      return std::nullopt;
    if (op->domain.empty() && node->attrs().has("kernel_shape")) {
      const auto window = ops::Window::read(node->attrs(), node->attrs().ints("kernel_shape"),
                                            node->input(0)->type());
      for (size_t axis = 0; axis < window.rank(); ++axis) {
        period = std::min<int64_t>(std::lcm(period, window.strides[axis]), 1 << 20);
        reach = std::max(reach, window.extent(axis));
      }
    }
  }
  const int64_t least = 2 * reach + 2;
  bool smaller = false;
  for (FreshInput& input : inputs) {
    for (size_t axis = 2; axis < input.shape.size() && !input.fixed; ++axis) {
      if (input.shape[axis] < least + period) continue;
      input.shape[axis] = least + (input.shape[axis] - least) % period;
      smaller = true;
    }
  }
  return smaller ? std::optional(inputs) : std::nullopt;
}

/// Adds 1 to each spatial axis whose size is not static. False if there is none.
bool growDynamicAxes(std::vector<FreshInput>& inputs) {
  bool grown = false;
  for (FreshInput& input : inputs) {
    for (int64_t axis = 2; axis < std::ssize(input.shape) && !input.fixed; ++axis) {
      if (input.value->type().dim(axis).known()) continue;
      ++input.shape[axis];
      grown = true;
    }
  }
  return grown;
}

class RewriteCheck {
 public:
  RewriteCheck(const StagedPatch& patch, const Sightings& sightings, Effect effect)
      : effect_(effect) {
    for (const auto& [old, replacement] : patch.replacements()) {
      old_.push_back(old);
      new_.push_back(replacement);
    }
    Bindings cut;
    for (const Value* value : InputFinder(patch).find()) {
      inputs_.push_back(describeInput(value, sightings));
      precision_ = coarser(precision_, inputs_.back().dtype);
      cut[value] = {};
    }
    nodes_ = executionOrder(old_, cut);
    for (const GraphNode* node : executionOrder(new_, cut)) nodes_.push_back(node);
    for (const GraphNode* node : nodes_) {
      for (const Value* result : node->outputs())
        precision_ = coarser(precision_, result->type().dtype);
    }
  }

  // Borders depend on the remainder under the strides, so a dynamic image is tried at several
  // sizes. One that the old layers do not take proves nothing.
  RewriteVerdict run() const {
    constexpr int kOtherSizes = 3;
    std::vector<FreshInput> inputs = inputs_;
    RewriteVerdict verdict = atSize(inputs);
    if (refused(verdict)) verdict = atSizeThatFits(inputs).value_or(verdict);
    for (int i = 0;
         i < kOtherSizes && !measuresOnly() && passed(verdict) && growDynamicAxes(inputs); ++i) {
      if (RewriteVerdict other = atSize(inputs); !other.discrepancy.withinTolerance) return other;
    }
    return verdict;
  }

 private:
  bool measuresOnly() const { return effect_ == Effect::Approximation; }
  bool passed(const RewriteVerdict& verdict) const {
    return !verdict.gap && (measuresOnly() || verdict.discrepancy.withinTolerance);
  }
  static bool refused(const RewriteVerdict& verdict) {
    return verdict.gap && !verdict.gap->unsupported;
  }

  /// Changes the sizes of `inputs` until the old layers take them.
  std::optional<RewriteVerdict> atSizeThatFits(std::vector<FreshInput>& inputs) const {
    Types types;
    for (const FreshInput& input : inputs)
      types.push_back(input.fixed ? input.fixed.type() : typeAsRead(*input.value));
    for (const std::vector<Ints>& shapes : shapesToTry(types, nodes_)) {
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i].shape = shapes[i];
      if (RewriteVerdict verdict = atSize(inputs); !refused(verdict)) return verdict;
    }
    return std::nullopt;
  }

  // Only a pass is taken from the small image, and where rounding is allowed, only a difference
  // that float64 confirms.
  RewriteVerdict atSize(const std::vector<FreshInput>& inputs) const {
    if (const auto small = shrunk(inputs, nodes_)) {
      if (RewriteVerdict verdict = onInputs(*small, false); passed(verdict)) return verdict;
    }
    RewriteVerdict verdict = onInputs(inputs, false);
    return passed(verdict) || verdict.gap || effect_ == Effect::Nothing ? verdict
                                                                        : onInputs(inputs, true);
  }

  RewriteVerdict onInputs(const std::vector<FreshInput>& inputs, bool wide) const {
    RewriteVerdict usual = onDistribution(inputs, wide, kUsual);
    const auto isWhole = [](const FreshInput& input) {
      return !input.fixed && isInteger(input.dtype);
    };
    if (usual.discrepancy.vacuous ||
        (usual.gap && std::any_of(inputs.begin(), inputs.end(), isWhole)))
      usual = onDistribution(inputs, wide, kTame);
    if (usual.discrepancy.vacuous)
      usual.gap = Gap{"its results are not finite on the test inputs", true};
    if (measuresOnly() || inputs.empty() || usual.gap || !usual.discrepancy.withinTolerance)
      return usual;
    RewriteVerdict large = onDistribution(inputs, wide, kLarge);
    return large.discrepancy.withinTolerance ? usual : large;
  }

  static Tensor draw(const FreshInput& input, const Distribution& distribution, double spread,
                     Random& random) {
    if (input.fixed) return input.fixed;
    return allocating([&] { return fmt::format("a test value of '{}'", input.value->name()); },
                      [&] {
                        return withinBounds(
                            isFloat(input.dtype)
                                ? random.tensor(input.dtype, input.shape, spread, distribution.mean)
                                : testIntegers(*input.value, input.dtype, input.shape,
                                               distribution.integers, random),
                            *input.value);
                      });
  }

  RewriteVerdict onDistribution(const std::vector<FreshInput>& inputs, bool wide,
                                const Distribution& distribution) const {
    Random random(static_cast<uint64_t>(distribution.spreads[0] * 100));
    std::vector<Tensors> want(old_.size());
    std::vector<Tensors> got(old_.size());
    std::vector<Tensors> rounded(old_.size());
    for (const double spread : distribution.spreads) {
      Bindings bindings;
      for (const FreshInput& input : inputs) {
        if (!input.fixed && !isNumeric(input.dtype))
          return {
              {},
              Gap{fmt::format("there are no test inputs of type {}", nameOf(input.dtype)), true}};
        bindings[input.value] = draw(input, distribution, spread, random);
      }
      const Evaluation before = evaluate(old_, bindings, {.wide = wide});
      if (!before.gaps.empty()) return {{}, before.gaps[0]};
      const Evaluation after = evaluate(new_, bindings, {.wide = wide});
      if (!after.gaps.empty() && after.gaps[0].unsupported) return {{}, after.gaps[0]};
      if (!after.gaps.empty())
        return {{.withinTolerance = false, .mismatch = after.gaps[0].message}};
      const Tensors narrow = wide ? evaluate(old_, bindings).results : Tensors(old_.size());
      for (size_t i = 0; i < old_.size(); ++i) {
        want[i].push_back(before.results[i]);
        got[i].push_back(after.results[i]);
        if (narrow[i]) rounded[i].push_back(narrow[i]);
      }
    }
    RewriteVerdict verdict;
    for (size_t i = 0; i < old_.size() && verdict.discrepancy.withinTolerance; ++i) {
      Discrepancy found = compareResults(
          got[i], want[i],
          effect_ == Effect::Nothing ? Tolerance() : Tolerance::forRewrite(precision_), rounded[i]);
      // A folded constant may well be infinite.
      found.vacuous = found.vacuous && !inputs.empty();
      if (i == 0 || !found.withinTolerance || found.overall > verdict.discrepancy.overall)
        verdict.discrepancy = found;
    }
    return verdict;
  }

  Effect effect_;
  Values old_;
  Values new_;
  std::vector<FreshInput> inputs_;
  std::vector<const GraphNode*> nodes_;
  DType precision_ = DType::Float64;
};

}  // namespace

RewriteVerdict checkRewrite(const StagedPatch& patch, const Sightings& sightings, Effect effect) {
  return RewriteCheck(patch, sightings, effect).run();
}

}  // namespace ceras
