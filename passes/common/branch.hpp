// A run of layers as one linear map: convolutions, average pools, zero pads and per-channel maps.
#pragma once

#include "common/layers.hpp"

namespace ceras::passes {

/// The data operand of a node that may be part of a branch; null for any other node.
const Value* branchOperand(const Node& node);

class Branch {
 public:
  /// The identity on `source`, which has to be an image of that type with known channels.
  static OrRefusal<Branch> on(const Value* source, const TensorType& type);

  /// Appends a layer, unless the result would not be one convolution up to the borders.
  std::optional<Refusal> append(const Node& layer);
  void negate();

  DType dtype() const { return dtype_; }
  const ConvGeometry& geometry() const { return geometry_; }
  /// What the layers cost as they stand, for one position of the result.
  double macs() const { return macs_; }
  /// Its costliest Conv, whose name and attributes the merged one takes.
  const std::optional<FoldableLayer>& mainConv() const { return mainConv_; }
  /// Whether it has a pool or a BatchNormalization.
  bool hasHeavyLayer() const { return heavy_; }

  /// Does the arithmetic, which the members above put off until a rewrite is certain.
  LinearMap map() const;

 private:
  struct Link {
    LinearMap map;
    /// Of the whole branch up to here.
    ConvGeometry geometry;
  };
  std::optional<Refusal> appendPool(const Node& pool);
  std::optional<Refusal> appendConv(const Node& conv);
  std::optional<Refusal> appendMap(LinearMap map, const Node& layer);
  void appendAffine(const Affine& affine);

  DType dtype_ = DType::Unknown;
  ConvGeometry geometry_;
  std::vector<Link> links_;
  bool shifted_ = false;
  double macs_ = 0;
  std::optional<FoldableLayer> mainConv_;
  bool heavy_ = false;
};

/// Adds the one Conv of `geometry` that computes the sum of `branches` on `source`. It is named
/// after the first Conv among them, or else `name`.
OrRefusal<Patch::Ref> addMergedConv(Patch& patch, const Value* source,
                                    const std::vector<const Branch*>& branches,
                                    const ConvGeometry& geometry, const std::string& name);

/// The amounts of a Pad that only adds `fill` around the spatial axes: beginnings, then ends.
OrRefusal<Ints> spatialPadding(const Node& pad, double fill = 0);
/// The window of a Conv or a pool.
OrRefusal<ops::Window> windowOf(const Node& node);

}  // namespace ceras::passes
