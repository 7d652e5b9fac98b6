// A layer's inputs and targets as the rows of a regression: one for each position of its result.
#pragma once

#include "analysis/filters.hpp"
#include "kernels/kernels.hpp"

namespace ceras::learn {

using analysis::Filters;

/// What a layer reads and should give, for each batch. An integer x stands for scale * (x - zero).
struct Examples {
  Tensors inputs;
  Tensors targets;
  double scale = 1;
  double zero = 0;
};

class Windows {
 public:
  /// Takes at most `most` positions, spread over all batches.
  Windows(const Node& layer, const Filters& filters, Examples examples, int64_t most);

  int64_t size() const { return size_; }
  /// Chooses the positions [first, first + count) for what follows.
  void select(int64_t first, int64_t count);
  /// Writes x[weight of a row, position] for the selected positions [first, last) of one group.
  /// Each of the rows is `stride` long.
  void gatherInputs(int64_t group, int64_t first, int64_t last, float* x, int64_t stride) const;
  /// The same for y[output of the group, position].
  void gatherTargets(int64_t group, int64_t first, int64_t last, float* y, int64_t stride) const;

 private:
  /// Where a tap lies in a channel of the input; negative in the padding.
  int64_t offsetOf(int64_t position, int64_t tap) const;
  template <class T>
  void gather(int64_t group, int64_t first, int64_t last, float* x, int64_t stride) const;

  const Filters& filters_;
  Examples examples_;
  kernels::Axes axes_;
  /// The positions in one channel of the input and of the result.
  int64_t inPlane_ = 1;
  int64_t outPlane_ = 1;
  /// Where each batch's positions begin, and at last their number.
  Ints starts_{0};
  int64_t size_;
  /// For each tap and then each selected position: its first channel, or null in the padding.
  std::vector<const std::byte*> taps_;
  std::vector<const float*> targets_;
};

}  // namespace ceras::learn
