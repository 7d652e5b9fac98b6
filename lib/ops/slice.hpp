// The constant operands of Slice and Pad, decoded.
#pragma once

#include "ceras/op.hpp"

namespace ceras::ops {

/// What a Slice takes from one axis. If the axis's size is known, `start` is an index into it
/// and `count` is known; otherwise the bounds are as the model gives them.
struct SliceAxis {
  int64_t axis = 0;
  int64_t start = 0;
  int64_t end = 0;
  int64_t step = 1;
  Dim count;
  /// Takes the whole axis, in order.
  bool whole = false;
};

/// The sliced axes, if the rank and the bounds are known.
std::optional<std::vector<SliceAxis>> sliceAxes(const OpCall& call);

/// A Pad's amounts for all axes, beginnings and then ends, if they are known.
std::optional<Ints> padAmounts(const OpCall& call);

}  // namespace ceras::ops
