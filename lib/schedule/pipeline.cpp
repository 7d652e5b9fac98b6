#include "schedule/pipeline.hpp"

#include <algorithm>
#include <limits>

namespace ceras::schedule {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

}  // namespace

void Pipeline::start(const target::Unit& unit, const JobLoad& load, int64_t after, double now) {
  units_[&unit - target_.units.data()].waiting.push_back(jobs_.size());
  jobs_.push_back({load, after, now});
}

/// A buffer is free once its results are stored, and by then the bus has passed that time.
double Pipeline::loadTime(size_t unit) const {
  const UnitState& state = units_[unit];
  if (state.waiting.empty() || state.loaded.size() > (target_.units[unit].doubleBuffer ? 1 : 0))
    return kNever;
  const Job& job = jobs_[state.waiting.front()];
  const bool isStarved = state.hasWeights && job.after >= 0 && !jobs_[job.after].isDone;
  return isStarved ? kNever : std::max(job.started, busFreeAt_);
}

double Pipeline::storeTime(size_t unit) const {
  const std::deque<size_t>& loaded = units_[unit].loaded;
  return loaded.empty() ? kNever : std::max(jobs_[loaded.front()].times.compute.end, busFreeAt_);
}

Interval Pipeline::transfer(int64_t bytes, double start) {
  busFreeAt_ = start + target_.transferNs(bytes);
  return {start, busFreeAt_};
}

void Pipeline::load(size_t unit, double start) {
  UnitState& state = units_[unit];
  Job& job = jobs_[state.waiting.front()];
  state.hasWeights = !state.hasWeights;
  if (state.hasWeights) {
    job.times.weights = transfer(job.load.weightBytes, start);
    return;
  }
  job.times.inputs = transfer(job.load.inputBytes, start);
  const double begin = std::max(busFreeAt_, state.computedAt);
  state.computedAt =
      begin + target_.nsOf(target_.units[unit].cyclesFor(job.load.macs, job.load.results));
  job.times.compute = {begin, state.computedAt};
  state.loaded.push_back(state.waiting.front());
  state.waiting.pop_front();
}

void Pipeline::store(size_t unit, double start) {
  Job& job = jobs_[units_[unit].loaded.front()];
  units_[unit].loaded.pop_front();
  job.times.results = transfer(job.load.resultBytes, start);
  job.isDone = true;
}

double Pipeline::finish(size_t job) {
  while (!jobs_[job].isDone) {
    // The bus goes to what is ready first, and to a load before a store.
    std::tuple<double, bool, size_t> next{kNever, false, 0};
    for (size_t unit = 0; unit < units_.size(); ++unit)
      next = std::min({next, {loadTime(unit), false, unit}, {storeTime(unit), true, unit}});
    const auto [start, stores, unit] = next;
    stores ? store(unit, start) : load(unit, start);
  }
  return jobs_[job].times.results.end;
}

}  // namespace ceras::schedule
