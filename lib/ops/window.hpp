// The geometry that convolutions and pools share.
#pragma once

#include "ceras/op.hpp"
#include "kernels/kernels.hpp"

namespace ceras::ops {

/// A sliding window, with `auto_pad` resolved.
struct Window {
  Ints kernel;
  Ints strides;
  Ints dilations;
  /// All beginnings, then all ends.
  Ints pads;
  /// False where the padding depends on a size that is not known, or differs between runtimes.
  bool padsKnown = true;

  /// One tap, stride 1 and no padding.
  static Window pointwise(size_t rank);
  /// Reads and checks the attributes of a window with this kernel over an image of type `x`.
  static Window read(const Attrs& attrs, Ints kernel, const TensorType& x);
  /// That of a Conv or a pool, if it is fully known and fits into the padded input.
  static std::optional<Window> of(const Node& node);

  size_t rank() const { return kernel.size(); }
  /// From the first tap to the last, inclusive.
  int64_t extent(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  bool padded() const;
  /// The number of positions along `axis` of an input of that size.
  Dim positions(size_t axis, const Dim& size, bool roundUp = false) const;
  /// Sets the geometry as explicit attributes. Dilations are left out if they are all 1.
  void store(Attrs& attrs) const;
  /// For the kernels, given the full shapes of the image and of the result.
  kernels::Axes axes(const Ints& in, const Ints& out) const;
};

/// `specs`, and those that every window has.
std::vector<AttrSpec> withWindow(std::vector<AttrSpec> specs);
/// Fills in the kernel, strides, dilations and pads that a model left out.
void implyWindow(Attrs& attrs, const Ints& kernel);
/// The spatial shape after sliding the window that `attrs` describe, behind `x`'s batch size and
/// `channels`.
Shape slidShape(const Attrs& attrs, const Ints& kernel, const TensorType& x, const Dim& channels);
/// An attribute with `count` entries in [least, 2^24], or `least` for each if it is absent.
Ints windowAttribute(const Attrs& attrs, std::string_view name, size_t count, int64_t least);

}  // namespace ceras::ops
