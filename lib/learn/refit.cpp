#include "learn/refit.hpp"

#include <algorithm>
#include <cmath>

#include "ir/dtype.hpp"
#include "learn/frontier.hpp"
#include "learn/least_squares.hpp"
#include "ops/facts.hpp"
#include "rewrite/lineage.hpp"
#include "support/checked.hpp"

namespace ceras::learn {
namespace {

/// What the values in flight may take. It decides how many batches take part.
constexpr size_t kFrontierBytes = size_t{900} << 20U;

Tensor differenceOf(const Tensor& a, const Tensor& b) {
  std::vector<float> numbers = a.values<float>();
  std::ranges::transform(numbers, b.values<float>(), numbers.begin(), std::minus());
  return Tensor::of(a.shape(), numbers);
}

/// Both models, run as far as the task at hand.
class PairedRun {
 public:
  PairedRun(const Model& model, const Model& reference, const std::vector<RefitTask>& tasks,
            const std::vector<Tensors>& batches, int threads)
      : ours_(model, batches, demandsOf(tasks, false), threads),
        theirs_(reference, batches, demandsOf(tasks, true), threads) {
    notePeak();
  }

  /// The inputs and the targets.
  std::pair<Tensors, Tensors> reach(const RefitTask& task) {
    std::pair<Tensors, Tensors> both{ours_.reach(task.layer->input(0)), {}};
    notePeak();
    both.second = theirs_.reach(task.target);
    if (task.addend) {
      std::ranges::transform(both.second, ours_.reach(task.addend), both.second.begin(),
                             differenceOf);
    }
    notePeak(task.addend ? both.second[0].bytes().size() : 0);
    if (task.addend) ours_.release(task.addend);
    ours_.release(task.layer->input(0));
    theirs_.release(task.target);
    return both;
  }

  /// For one batch.
  size_t peakBytes() const { return peak_; }

 private:
  static Values demandsOf(const std::vector<RefitTask>& tasks, bool targets) {
    Values values;
    for (const RefitTask& task : tasks) {
      values.push_back(targets ? task.target : task.layer->input(0));
      if (task.addend && !targets) values.push_back(task.addend);
    }
    return values;
  }

  void notePeak(size_t total = 0) {
    std::map<const void*, size_t> sizes;
    ours_.addSizes(sizes);
    theirs_.addSizes(sizes);
    for (const auto& entry : sizes) total += entry.second;
    peak_ = std::max(peak_, total);
  }

  Frontier ours_;
  Frontier theirs_;
  size_t peak_ = 1;
};

/// The batches that are so much louder than most that they would decide a fit by themselves.
std::vector<bool> outliersAmong(const Tensors& targets, int threads) {
  constexpr double kLoud = 8;
  std::vector<double> energies(targets.size());
  parallelFor(targets.size(), threads, [&](size_t i, int) {
    const Tensor y = targets[i].as(DType::Float32);
    energies[i] = Eigen::Map<const Eigen::VectorXf>(y.data<float>(), y.size()).squaredNorm();
    if (std::isnan(energies[i])) energies[i] = INFINITY;
  });
  std::vector<double> sorted = energies;
  std::sort(sorted.begin(), sorted.end());
  std::vector<bool> loud(energies.size());
  for (size_t i = 0; i < loud.size(); ++i)
    loud[i] = energies[i] > kLoud * sorted[sorted.size() * 3 / 4];
  return loud;
}

/// In the units of RefitWork.
struct TaskWork {
  double running;
  double refitting;
  double applying;
};

/// `results` is the number of elements that the layer gives for all batches.
TaskWork workOf(const RefitTask& task, double results) {
  constexpr double kMacsLikeAMove = 100;
  const Filters filters = task.filters().withoutZeroBlocks();
  const RefitWork refitting(filters, results / static_cast<double>(filters.outputs), task.effort);
  // Both models run, and rounding takes about as long as solving.
  return {2 * results * (static_cast<double>(filters.width()) + kMacsLikeAMove), refitting.total(),
          refitting.solution / 2};
}

/// Has the task aim at the sum that its layer ends in, if the other term is settled by then.
void aimAtSum(RefitTask& task, const std::unordered_set<const Node*>& earlier) {
  const Value* y = task.layer->output();
  const Node* sum = y->hasOneUse() ? y->uses().begin()->node : nullptr;
  if (!ops::has(sum, OpDef::Sums) || !ops::has(sum, OpDef::Commutative) ||
      sum->inputs().size() != 2)
    return;
  const Value* other = sum->input(sum->input(0) == y ? 1 : 0);
  if (!earlier.contains(other->producer()) || isComputable(other) ||
      !sameShape(other->type(), y->type()))
    return;
  task.target = Lineage::counterpartOf(sum->output());
  task.addend = other;
}

}  // namespace

void visitInOrder(const Model& model, const Model& reference, const std::vector<RefitTask>& tasks,
                  const Calibration& calibration, const std::string& activity,
                  const TaskVisitor& visit) {
  const int threads = calibration.workers().threads;
  // A rehearsal on one batch tells the memory that each takes, and the work of each task.
  std::optional<PairedRun> run;
  run.emplace(model, reference, tasks, std::vector<Tensors>{calibration[0]}, 1);
  std::vector<double> results;
  results.reserve(tasks.size());
  for (const RefitTask& task : tasks)
    results.push_back(static_cast<double>(run->reach(task).second[0].size()));
  std::vector<Tensors> batches(
      std::min(calibration.size(), std::max<size_t>(kFrontierBytes / run->peakBytes(), 4)));
  parallelFor(batches.size(), threads, [&](size_t i, int) { batches[i] = calibration[i]; });
  std::vector<TaskWork> work;
  double total = 0;
  for (size_t i = 0; i < tasks.size(); ++i) {
    work.push_back(workOf(tasks[i], results[i] * static_cast<double>(batches.size())));
    total += work[i].running + work[i].refitting + work[i].applying;
  }
  run.emplace(model, reference, tasks, std::exchange(batches, {}), threads);

  Countdown countdown(calibration.workers().progress, activity, total);
  double done = 0;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const RefitTask& task = tasks[index];
    const auto [inputs, targets] = run->reach(task);
    countdown.advance(work[index].running);
    Examples fitted{.scale = task.scale, .zero = task.zero};
    Examples validation = fitted;
    const std::vector<bool> outliers = outliersAmong(targets, threads);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (outliers[i]) continue;
      Examples& examples = calibration.isForValidation(i) ? validation : fitted;
      examples.inputs.push_back(inputs[i]);
      examples.targets.push_back(targets[i]);
    }
    visit(index, fitted, validation, countdown.workersFor(work[index].refitting, threads),
          countdown.workersFor(work[index].applying, threads));
    countdown.skipTo(done += work[index].running + work[index].refitting + work[index].applying);
  }
}

void refitInOrder(const Model& model, const Model& reference, const std::vector<RefitTask>& tasks,
                  const Calibration& calibration, const std::string& activity,
                  const std::function<void(size_t, Fit&, const Workers&)>& apply) {
  visitInOrder(model, reference, tasks, calibration, activity,
               [&](size_t index, const Examples& fitted, const Examples& validation,
                   const Workers& refitting, const Workers& applying) {
                 const RefitTask& task = tasks[index];
                 Fit fit = refit(*task.layer, task.filters().withoutZeroBlocks(), fitted,
                                 validation, task.effort, refitting);
                 apply(index, fit, applying);
               });
}

size_t refitLayers(Model& model, const Model& reference, const Calibration& calibration,
                   const std::string& pass, Aim aim) {
  std::vector<RefitTask> tasks;
  const auto outOfReach = valuesOutOfReach(model.graph);
  std::unordered_set<const Node*> earlier;
  for (const GraphNode& node : model.graph.nodes()) {
    if (node.outputs().empty() || outOfReach.contains(node.output())) continue;
    if (Filters::canDescribe(node) && !node.result()->annotated) {
      tasks.push_back(
          {&node, Lineage::counterpartOf(node.output()), [&] { return Filters::of(node); }});
      if (aim == Aim::Sums) aimAtSum(tasks.back(), earlier);
    }
    earlier.insert(&node);
  }
  size_t count = 0;
  refitInOrder(model, reference, tasks, calibration, pass,
               [&](size_t index, const Fit& fit, const Workers&) {
                 const Node& layer = *tasks[index].layer;
                 const auto operands = fit.changed ? fit.filters.operandsFor(layer) : std::nullopt;
                 if (!operands) return;
                 analysis::replaceFilters(model.graph, layer, *operands);
                 model.graph.edit(layer).markRewrittenBy(pass);
                 ++count;
               });
  return count;
}

}  // namespace ceras::learn
