// Where a plan's scratch buffers live. Those that are never needed at the same time share memory.
#pragma once

#include <unordered_map>

#include "plan/plan.hpp"

namespace ceras::plan {

/// Step i runs at time 2i. A layer's results last past its last step, so that they can be dumped.
struct Lifetime {
  const Buffer* buffer;
  int64_t first;
  int64_t last;
};
/// In the order in which the buffers are first written.
std::vector<Lifetime> lifetimesOf(const Plan& plan);

struct Arena {
  explicit Arena(const Plan& plan);

  int64_t bytes = 0;
  /// In bytes, and multiples of a cache line.
  std::unordered_map<const Buffer*, int64_t> offsets;
};

inline int64_t wholeCacheLines(int64_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace ceras::plan
