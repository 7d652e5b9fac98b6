#include "plan/coherence.hpp"

#include <algorithm>
#include <map>

#include "plan/queues.hpp"

namespace ceras::plan {
namespace {

class ExtentSet {
 public:
  void add(Extent extent) {
    take(extent);
    ends_[extent.first] = extent.end;
  }

  /// Removes what it has of `extent`, and returns that.
  std::vector<Extent> take(Extent extent) {
    std::vector<Extent> taken;
    auto part = ends_.upper_bound(extent.first);
    if (part != ends_.begin() && std::prev(part)->second > extent.first) --part;
    while (part != ends_.end() && part->first < extent.end) {
      const auto [first, end] = *part;
      part = ends_.erase(part);
      if (first < extent.first) ends_[first] = extent.first;
      if (end > extent.end) ends_[extent.end] = end;
      if (taken.empty() || taken.back().end < first)
        taken.push_back({std::max(first, extent.first)});
      taken.back().end = std::min(end, extent.end);
    }
    return taken;
  }

 private:
  std::map<int64_t, int64_t> ends_;
};

class CacheTracker {
 public:
  CacheTracker(const Plan& plan, const Arena& arena)
      : plan_(plan), arena_(arena), standsIn_(standInsOf(plan)) {}

  /// One inference. It leaves lines dirty for the next.
  std::vector<CacheWork> run() {
    work_.clear();
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      const Step& step = plan_.steps[i];
      if (std::holds_alternative<Circuit>(step.work))
        noteJob(step);
      else if (!standsIn_[i])
        noteCpu(step);
    }
    unread_.clear();
    return std::move(work_);
  }

 private:
  struct Written {
    Extent lines;
    size_t job;
    size_t result;
  };

  bool isShared(const Array& x) const { return x && arena_.isForJobs(*x.buffer); }

  Extent linesOf(const Array& x) const {
    return x.extent().from(arena_.offsets.at(x.buffer.get())).inCacheLines();
  }

  void noteJob(const Step& step) {
    CacheWork& own = work_.emplace_back();
    for (const Arrays* arrays : {&step.inputs, &step.outputs}) {
      for (const Array& x : *arrays) {
        if (isShared(x))
          std::ranges::copy(dirty_.take(linesOf(x)), std::back_inserter(own.flushed));
      }
    }
    for (const Array& y : step.outputs) {
      unread_[y.buffer.get()].push_back({linesOf(y), work_.size() - 1, own.invalidated.size()});
      own.invalidated.push_back(false);
    }
  }

  void noteCpu(const Step& step) {
    for (const Arrays* arrays : {&step.inputs, &step.outputs}) {
      for (const Array& x : *arrays) {
        if (!isShared(x)) continue;
        const Extent lines = linesOf(x);
        if (arrays == &step.outputs) dirty_.add(lines);
        std::erase_if(unread_[x.buffer.get()], [&](const Written& written) {
          if (written.lines.overlaps(lines)) work_[written.job].invalidated[written.result] = true;
          return written.lines.overlaps(lines);
        });
      }
    }
  }

  const Plan& plan_;
  const Arena& arena_;
  std::vector<bool> standsIn_;
  ExtentSet dirty_;
  std::unordered_map<const Buffer*, std::vector<Written>> unread_;
  std::vector<CacheWork> work_;
};

}  // namespace

std::vector<CacheWork> cacheWorkOf(const Plan& plan, const Arena& arena) {
  CacheTracker tracker(plan, arena);
  tracker.run();
  return tracker.run();
}

}  // namespace ceras::plan
