// Where a plan's scratch buffers live. Those that are never needed at the same time share memory.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "plan/plan.hpp"

namespace ceras::plan {

/// Step i runs at time 2i. A layer's results last past its last step, so that they can be dumped,
/// and the arrays of a job last until the CPU has waited for it.
struct Lifetime {
  const Buffer* buffer;
  int64_t first;
  int64_t last;
};
/// In the order in which the buffers are first written.
std::vector<Lifetime> lifetimesOf(const Plan& plan);

/// Two blocks of memory. One has the buffers that jobs read or write, and the other the rest.
struct Arena {
  explicit Arena(const Plan& plan);

  bool isForJobs(const Buffer& buffer) const { return forJobs.contains(&buffer); }

  int64_t bytes = 0;
  int64_t jobBytes = 0;
  /// In bytes, and multiples of a cache line and of the jobs' alignment.
  std::unordered_map<const Buffer*, int64_t> offsets;
  std::unordered_set<const Buffer*> forJobs;
};

/// What the plan's jobs need of their memory, and at least a cache line.
int64_t jobAlignmentOf(const Plan& plan);

inline int64_t wholeCacheLines(int64_t bytes) { return Extent{0, bytes}.inCacheLines().end; }

}  // namespace ceras::plan
