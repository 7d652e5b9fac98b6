// Every element of a buffer is written once, and the arena keeps a job's buffers until the CPU has
// waited for it. So only reading what a job writes needs a wait, and writing into its cache lines.
#include "plan/queues.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace ceras::plan {
namespace {

/// An array as runs of `length` elements, which begin at multiples of `period` from the first.
struct Runs {
  explicit Runs(const Array& x) {
    const Ints order = x.order();
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      if (x.shape[*axis] == 1) continue;
      if (period == 0 && x.strides[*axis] == length)
        length *= x.shape[*axis];
      else
        period = std::gcd(period, x.strides[*axis]);
    }
  }

  int64_t length = 1;
  int64_t period = 0;
};

/// It may err on the side of true.
bool shareElements(const Array& a, const Array& b) {
  if (!a || a.buffer != b.buffer || !a.extent().overlaps(b.extent())) return false;
  const Runs first(a);
  const Runs second(b);
  const int64_t period = std::gcd(first.period, second.period);
  if (period == 0) return true;
  const int64_t gap = ((b.offset - a.offset) % period + period) % period;
  return gap < first.length || period - gap < second.length;
}

bool shareCacheLines(const Array& a, const Array& b) {
  return a.buffer == b.buffer && a.extent().inCacheLines().overlaps(b.extent().inCacheLines());
}

bool anyPair(const Arrays& some, const Arrays& others, bool (*holds)(const Array&, const Array&)) {
  return std::ranges::any_of(some, [&](const Array& a) {
    return std::ranges::any_of(others, [&](const Array& b) { return holds(a, b); });
  });
}

const Circuit::Call& callAt(const Plan& plan, size_t step) {
  return std::get<Circuit>(plan.steps[step].work).call;
}

}  // namespace

std::vector<bool> standInsOf(const Plan& plan) {
  std::vector<bool> standsIn(plan.steps.size());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const auto* job = std::get_if<Circuit>(&plan.steps[i].work);
    for (size_t k = 1; job && k <= job->standIn; ++k) standsIn[i - k] = true;
  }
  return standsIn;
}

Queues::Queues(const Plan& plan) : awaited_(plan.steps.size() + 1) {
  const std::vector<bool> standsIn = standInsOf(plan);
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    if (std::holds_alternative<Circuit>(step.work)) {
      start(plan, i);
    } else if (!standsIn[i]) {
      await(plan, i, [&](size_t job) {
        const Arrays& results = plan.steps[jobs_[job].step].outputs;
        return !callAt(plan, jobs_[job].step).freesCpu ||
               anyPair(step.inputs, results, shareElements) ||
               anyPair(step.outputs, results, shareCacheLines);
      });
    }
  }
  await(plan, plan.steps.size(), [](size_t) { return true; });
}

void Queues::await(const Plan& plan, size_t step, const std::function<bool(size_t)>& isNeeded) {
  std::set<std::string_view> units;
  for (auto job = running_.rbegin(); job != running_.rend(); ++job) {
    const std::string& unit = callAt(plan, jobs_[*job].step).unit;
    if (!units.contains(unit) && !isNeeded(*job)) continue;
    units.insert(unit);
    jobs_[*job].awaitedAt = step;
  }
  std::erase_if(running_, [&](size_t job) {
    if (jobs_[job].awaitedAt == step) awaited_[step].push_back(job);
    return jobs_[job].awaitedAt == step;
  });
}

void Queues::start(const Plan& plan, size_t step) {
  const Circuit::Call& call = callAt(plan, step);
  const auto isOwn = [&](size_t job) { return callAt(plan, jobs_[job].step).unit == call.unit; };
  const auto feeds = [&](size_t job) {
    return anyPair(plan.steps[step].inputs, plan.steps[jobs_[job].step].outputs, shareElements);
  };
  const bool isFull = std::ranges::count_if(running_, isOwn) >= call.depth;
  const size_t oldest = isFull ? *std::ranges::find_if(running_, isOwn) : SIZE_MAX;
  await(plan, step, [&](size_t job) {
    return isOwn(job) ? job == oldest : !callAt(plan, jobs_[job].step).freesCpu || feeds(job);
  });
  const auto source = std::find_if(running_.rbegin(), running_.rend(), feeds);
  jobs_.push_back({step, SIZE_MAX, source == running_.rend() ? -1 : static_cast<int64_t>(*source)});
  running_.push_back(jobs_.size() - 1);
  if (call.depth == 1 && !call.freesCpu) await(plan, step + 1, isOwn);
}

}  // namespace ceras::plan
