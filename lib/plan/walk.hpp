#pragma once

#include "kernels/kernels.hpp"
#include "plan/array.hpp"
#include "support/text.hpp"

namespace ceras::plan {

/// Loops that walk arrays of one shape. Axes that all of them walk evenly become one loop.
struct Walk {
  Walk(const Arrays& arrays, const Ints& order) : strides(arrays.size()) {
    for (const int64_t axis : order) {
      const int64_t size = arrays[0].shape[axis];
      if (size == 1) continue;
      bool merges = loops.count > 0;
      for (size_t i = 0; merges && i < arrays.size(); ++i)
        merges = strides[i][loops.count - 1] == arrays[i].strides[axis] * size;
      if (!merges && loops.count == kernels::kMaxLoops)
        fail<Unsupported>("there is no kernel for more than {} axes", kernels::kMaxLoops);
      if (!merges) loops.sizes[loops.count++] = 1;
      loops.sizes[loops.count - 1] *= size;
      for (size_t i = 0; i < arrays.size(); ++i)
        strides[i][loops.count - 1] = arrays[i].strides[axis];
    }
    if (loops.count == 0) loops = {1, {1}};
  }

  kernels::Loops loops{};
  std::vector<kernels::Strides> strides;
};

}  // namespace ceras::plan
