// Graph nodes as the weight algebra sees them: per-channel affine maps and linear layers.
#pragma once

#include "analysis/linear.hpp"
#include "common/algebra.hpp"
#include "common/match.hpp"

namespace ceras::passes {

/// More channels than any real layer has. Bounds the memory that a mere shape can ask for.
inline constexpr int64_t kMostChannels = int64_t{1} << 22U;

/// The data operand of a BatchNormalization, or of a Mul, Add, Sub or Div by a constant. Null for
/// any other node.
const Value* affineOperand(const Node& node);
/// What such a node does to each channel, which is axis 1.
OrRefusal<Affine> affineOf(const Node& node);
/// The same, where more is known of the operand's type than the graph says, or along another axis.
OrRefusal<Affine> affineOf(const Node& node, const TensorType& operand, int64_t axis = 1);
/// Set if `affine` removes so large a mean that, folded into the next layer, its rounding would
/// swamp the signal.
std::optional<Refusal> refuseCancellation(const Affine& affine, const Node& node, DType dtype);

/// A linear layer of floats with constant parameters, whose outputs are axis 1 of its result.
class FoldableLayer {
 public:
  static bool isCandidate(const Node* node);
  static OrRefusal<FoldableLayer> of(const Node& node);
  /// The producer of `value`, if its result goes to `reader` as it is and nowhere else.
  static OrRefusal<FoldableLayer> feeding(const Value* value, const Node& reader);

  const Node& node() const { return *view_.node; }
  int64_t channels() const { return channels_; }
  const Tensor& weight() const { return weight_; }
  /// Zeros if the layer has none.
  const Vector& bias() const { return bias_; }

  /// Adds a layer that computes affine(this(x)).
  OrRefusal<Patch::Ref> addFollowedBy(Patch& patch, const Affine& affine) const;
  /// Adds a layer that computes this(affine(x)), which is exact only without padding. `affine`
  /// has an entry for each input channel or feature.
  OrRefusal<Patch::Ref> addPrecededBy(Patch& patch, const Affine& affine, Patch::Ref x) const;
  /// Adds a copy with these parameters, named like the old ones. A null weight or bias is refused.
  OrRefusal<Patch::Ref> addCopy(Patch& patch, Patch::Ref x, Attrs attrs, const Tensor& weight,
                                const Tensor& bias) const;

 private:
  Attrs attrsForWeightByOutput() const;
  Tensor roundedBias(const Vector& bias) const;

  analysis::LinearLayer view_;
  int64_t channels_ = 0;
  Tensor weight_;
  Vector bias_;  // A Gemm's may have several rows.
};

/// Folds the affine `node` into the linear layer before it, with the affine nodes between them.
/// Views that keep the batch and channel axes, as around a one-dimensional Conv, may lie between.
Rewrite foldIntoProducer(const Node& node);

Refusal leavesRange(const std::string& layer, DType dtype);

}  // namespace ceras::passes
