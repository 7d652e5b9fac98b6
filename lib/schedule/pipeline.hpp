// When the circuit loads, computes and stores each job that it is given. All units share one bus,
// which carries one transfer at a time. Times are in nanoseconds.
#pragma once

#include <deque>

#include "target/target.hpp"

namespace ceras::schedule {

struct Interval {
  double start = 0;
  double end = 0;

  double length() const { return end - start; }
};

/// What one job asks of the bus and of its unit.
struct JobLoad {
  /// The weights count as 0 if the unit still has them.
  int64_t weightBytes = 0;
  int64_t inputBytes = 0;
  int64_t resultBytes = 0;
  double macs = 0;
  double results = 0;

  int64_t bytes() const { return weightBytes + inputBytes + resultBytes; }
};

class Pipeline {
 public:
  struct Times {
    Interval weights;
    Interval inputs;
    Interval compute;
    Interval results;
  };

  explicit Pipeline(const target::Target& target) : target_(target), units_(target.units.size()) {}

  /// `now` never goes back. The job reads its inputs once the job `after` is done, unless that is
  /// -1. Jobs are numbered from 0.
  void start(const target::Unit& unit, const JobLoad& load, int64_t after, double now);
  /// Returns when the job is done. No other may start before then.
  double finish(size_t job);
  /// Of a job that is finished.
  const Times& timesOf(size_t job) const { return jobs_[job].times; }

 private:
  struct Job {
    JobLoad load;
    int64_t after;
    double started;
    bool isDone = false;
    Times times;
  };
  struct UnitState {
    /// The jobs that it has yet to load, and those that it has yet to store.
    std::deque<size_t> waiting;
    std::deque<size_t> loaded;
    /// The first that waits has its weights.
    bool hasWeights = false;
    double computedAt = 0;
  };

  /// When the unit could begin its next load, or its next store; infinity if it has none.
  double loadTime(size_t unit) const;
  double storeTime(size_t unit) const;
  Interval transfer(int64_t bytes, double start);
  void load(size_t unit, double start);
  void store(size_t unit, double start);

  const target::Target& target_;
  std::vector<UnitState> units_;
  std::vector<Job> jobs_;
  double busFreeAt_ = 0;
};

}  // namespace ceras::schedule
