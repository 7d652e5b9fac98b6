#include "schedule/timeline.hpp"

#include <algorithm>
#include <unordered_set>

#include "ops/facts.hpp"
#include "plan/queues.hpp"

namespace ceras::schedule {
namespace {

/// Goes through a sketch as the CPU would.
class Playback {
 public:
  Playback(const Sketch& sketch, const plan::Queues& queues, const std::vector<Task>& tasks,
           const Target& target, bool withCpu)
      : sketch_(sketch),
        queues_(queues),
        tasks_(tasks),
        profile_(withCpu && target.cpuProfile ? &*target.cpuProfile : nullptr),
        pipeline_(target) {}

  Timeline run() {
    timeline_.shares.resize(tasks_.size());
    const std::vector<plan::Step>& steps = sketch_.plan.steps;
    std::vector<size_t> tiles(tasks_.size());
    for (size_t step = 0; step < steps.size(); ++step) {
      waitBefore(step);
      const size_t task = sketch_.owners[step];
      const bool isJob = std::holds_alternative<plan::Circuit>(steps[step].work);
      runOnCpu(step, task, isJob);
      if (isJob) start(task, tiles[task]++);
    }
    waitBefore(steps.size());
    timeline_.length = now_;
    addJobs();
    return std::move(timeline_);
  }

 private:
  void waitBefore(size_t step) {
    for (const size_t job : queues_.awaitedAt(step)) now_ = std::max(now_, pipeline_.finish(job));
  }

  void runOnCpu(size_t step, size_t task, bool isJob) {
    const double ns = profile_ ? profile_->nsOf(plan::chargeOf(sketch_.plan.steps[step])) : 0;
    note(isJob ? Timeline::Event::Start : Timeline::Event::Cpu, task, taskOfJob_.size(),
         {now_, now_ + ns});
    now_ += ns;
    timeline_.cpu += ns;
    timeline_.shares[task].cpu += ns;
    timeline_.shares[task].hasSteps |= !isJob;
  }

  void start(size_t task, size_t tile) {
    const Claim& claim = *tasks_[task].claim;
    pipeline_.start(*claim.unit, loadOf(claim.chain, *claim.unit, claim.tiles, tile),
                    queues_.jobs()[taskOfJob_.size()].after, now_);
    taskOfJob_.push_back(task);
  }

  void addJobs() {
    double covered = 0;
    for (size_t job = 0; job < taskOfJob_.size(); ++job) {
      const Pipeline::Times& times = pipeline_.timesOf(job);
      const size_t task = taskOfJob_[job];
      note(Timeline::Event::Weights, task, job, times.weights);
      note(Timeline::Event::Inputs, task, job, times.inputs);
      note(Timeline::Event::Compute, task, job, times.compute);
      note(Timeline::Event::Results, task, job, times.results);
      timeline_.computing += times.compute.length();
      timeline_.moving += times.weights.length() + times.inputs.length() + times.results.length();
      timeline_.shares[task].circuit +=
          std::max(times.results.end - std::max(covered, times.weights.start), 0.0);
      covered = std::max(covered, times.results.end);
    }
  }

  void note(Timeline::Event::Kind kind, size_t task, size_t job, Interval time) {
    if (profile_ && time.length() > 0)
      timeline_.events.push_back({kind, tasks_[task].layer->name(), job, time});
  }

  const Sketch& sketch_;
  const plan::Queues& queues_;
  const std::vector<Task>& tasks_;
  const target::CpuProfile* profile_;
  Pipeline pipeline_;
  Timeline timeline_;
  std::vector<size_t> taskOfJob_;
  double now_ = 0;
};

/// `pending` has the layers that have not run.
bool isReady(const Claim& claim, const std::unordered_set<const Node*>& pending) {
  return std::ranges::all_of(claim.layers, [&](const Node* layer) {
    return std::ranges::all_of(GraphNode::of(*layer).reads(), [&](const Value* x) {
      return !x || !pending.contains(x->producer()) ||
             std::ranges::count(claim.layers, x->producer()) > 0;
    });
  });
}

void startJobsEarly(std::vector<Task>& tasks, const Layers& layers) {
  constexpr ptrdiff_t kFarthest = 32;
  std::unordered_set<const Node*> pending(layers.begin(), layers.end());
  const auto canStart = [&](const Task& task) {
    return task.claim && task.claim->unit->queue > 0 && isReady(*task.claim, pending);
  };
  const auto run = [&](const Task& task) {
    for (const Node* layer : task.claim ? task.claim->layers : Layers{task.layer})
      pending.erase(layer);
  };
  for (auto task = tasks.begin(); task != tasks.end(); run(*task++)) {
    if (task->claim || ops::has(task->layer, OpDef::Moves) || ops::has(task->layer, OpDef::View))
      continue;
    const auto end = task + std::min(kFarthest, tasks.end() - task);
    const auto chain = std::find_if(task, end, canStart);
    if (chain == end) continue;
    std::rotate(task, chain, chain + 1);
    run(*task++);
  }
}

}  // namespace

Timeline timelineOf(const Sketch& sketch, const std::vector<Task>& tasks, const Target& target) {
  const plan::Queues queues(sketch.plan);
  Timeline timeline = Playback(sketch, queues, tasks, target, true).run();
  timeline.lengthWithoutCpu = Playback(sketch, queues, tasks, target, false).run().length;
  return timeline;
}

std::vector<Task> orderOf(const Layers& layers, const std::vector<Claim>& claims) {
  std::unordered_map<const Node*, const Claim*> claimOf;
  for (const Claim& claim : claims) {
    for (const Node* layer : claim.layers) claimOf[layer] = &claim;
  }
  std::vector<Task> tasks;
  for (const Node* layer : layers) {
    const auto own = claimOf.find(layer);
    if (own == claimOf.end())
      tasks.push_back({layer});
    else if (layer == own->second->layers.back())
      tasks.push_back({own->second->layers[0], own->second});
  }
  startJobsEarly(tasks, layers);
  return tasks;
}

}  // namespace ceras::schedule
