// What a driver has to do about the CPU's caches, if the circuit's DMA does not see them.
#pragma once

#include "plan/arena.hpp"

namespace ceras::plan {

struct CacheWork {
  /// The lines of the jobs' arena that the job reads or writes, and that the CPU has written since
  /// they were last flushed, in this inference or in the one before.
  std::vector<Extent> flushed;
  /// For each result: whether the CPU will touch any of its lines.
  std::vector<bool> invalidated;
};

/// For each job, in order.
std::vector<CacheWork> cacheWorkOf(const Plan& plan, const Arena& arena);

}  // namespace ceras::plan
