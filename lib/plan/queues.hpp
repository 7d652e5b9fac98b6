// When the CPU waits for the jobs of a plan, and what each job waits for.
#pragma once

#include "plan/plan.hpp"

namespace ceras::plan {

class Queues {
 public:
  struct Job {
    size_t step;
    /// The CPU waits for it before this step, which may be one past the last.
    size_t awaitedAt;
    /// The last job of its own unit whose results it reads, if that may still be at work; else -1.
    int64_t after = -1;
  };

  explicit Queues(const Plan& plan);

  /// In the order in which they start.
  const std::vector<Job>& jobs() const { return jobs_; }
  /// The jobs that the CPU waits for before a step, in order.
  const std::vector<size_t>& awaitedAt(size_t step) const { return awaited_[step]; }

 private:
  /// Waits for these of the running jobs, and for those that their units run before them.
  void await(const Plan& plan, size_t step, const std::function<bool(size_t)>& isNeeded);
  void start(const Plan& plan, size_t step);

  std::vector<Job> jobs_;
  std::vector<std::vector<size_t>> awaited_;
  std::vector<size_t> running_;
};

/// For each step: whether it only stands in for a job, and so does not run in its turn.
std::vector<bool> standInsOf(const Plan& plan);

}  // namespace ceras::plan
