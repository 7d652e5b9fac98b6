// What an axis is made of, so that shapes and constants can follow a change of the input's size.
#pragma once

#include <optional>

#include "ceras/tensor.hpp"

namespace ceras::passes {

struct AxisPart;
/// Parts that are nested in this order, such as anchors, rows and columns.
using Extent = std::vector<AxisPart>;

struct AxisPart {
  int64_t old;
  int64_t now;
  /// If it was joined from several, such as the levels of a head.
  std::vector<Extent> pieces;
};

int64_t oldSizeOf(const Extent& extent);
int64_t newSizeOf(const Extent& extent);
bool changes(const Extent& extent);

/// The extents after a Reshape to the `old` shape. Nothing if that cuts across a part that changes.
std::optional<std::vector<Extent>> regrouped(const std::vector<Extent>& axes, const Ints& old);

/// A constant for the new size of `axis`. Null unless, along each part that changes, it stays the
/// same or counts in whole steps, as the grid of a YOLO head does.
Tensor continued(const Tensor& constant, int64_t axis, const Extent& extent);

}  // namespace ceras::passes
