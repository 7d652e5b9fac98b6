// What each value of a model would be without approximations. Names cannot tell: a fold gives a
// layer's result another meaning, and a rule makes values that the source never had.
#pragma once

#include "rewrite/commit.hpp"

namespace ceras {

/// The reference is the model as it was before the first approximation. A value that appears later
/// stands for the one that it replaces, or else for its own layer on its operands' counterparts,
/// which the reference then gains.
class Lineage {
 public:
  explicit Lineage(Model& model) : model_(model) {}

  /// Takes the reference, unless there is one.
  void begin();
  bool hasBegun() const { return reference_.has_value(); }
  const Model& reference() const { return *reference_; }

  /// Call before each commit.
  void follow(const StagedPatch& patch);
  /// Gives every value its counterpart. Call it before weights change in place.
  void settle();
  /// Says that each channel of `value` is now meant to be scale * before + shift. Either may be
  /// empty.
  void restate(const Value& value, const std::vector<double>& scale,
               const std::vector<double>& shift);
  /// Says that `value` is now meant to be these channels of `twin`, which is in the reference.
  void select(const Value& value, const Value* twin, const Ints& channels, int64_t axis = 1);

  /// Null for a weight.
  static const Value* counterpartOf(const Value* value) {
    return GraphValue::of(value)->counterpart.value;
  }

 private:
  const Value* mirror(const Value* value);
  /// What the reference's layers from `x` to `y` give for `other`. So an activation that a rewrite
  /// moves still stands for the one that it approximates. Null if they need more than `x`.
  const Value* reapplied(const Value* y, const Value* x, const Value* other, int depth);

  Model& model_;
  std::optional<Model> reference_;
};

}  // namespace ceras
