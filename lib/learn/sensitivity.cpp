#include "learn/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <Eigen/Core>

#include "eval/evaluator.hpp"
#include "learn/gradient.hpp"
#include "metrics/variation.hpp"
#include "ops/common.hpp"
#include "runtime/runner.hpp"

namespace ceras::learn {
namespace {

using Numbers = Eigen::Map<const Eigen::ArrayXf>;
using Sums = Eigen::ArrayXXd;

/// The gains of so many samples are within a few tenths of those of all.
constexpr size_t kProbedBatches = 32;

int64_t channelsIn(const Value* value) {
  return std::max<int64_t>(value->type().dim(1).value(), 1);
}

/// Calls `take` with the channel, the first index and the length of each run of one channel.
template <class Take>
void forEachRun(const Tensor& x, int64_t channels, const Take& take) {
  const int64_t run = channels > 1 ? ops::productOf(x.shape(), 2, x.rank()) : x.size();
  for (int64_t first = 0; first < x.size(); first += run) take(first / run % channels, first, run);
}

/// 1 for each number that is not 0, in a form that Eigen has vector instructions for.
auto activeIn(const Numbers& numbers) { return (numbers.abs() * 0x1p100F).min(1); }

enum Moment { kLow, kHigh, kCount, kActive, kSum, kSquares, kMoments };

Sums noMoments(int64_t channels) {
  Sums sums = Sums::Zero(kMoments, channels);
  sums.row(kLow) = INFINITY;
  sums.row(kHigh) = -INFINITY;
  return sums;
}

Tensor momentsIn(const Tensor& tensor, int64_t channels) {
  const Tensor x = tensor.as(DType::Float32);
  Sums sums = noMoments(channels);
  const auto take = [&](int64_t c, const Numbers& run, double sum) {
    const auto count = static_cast<double>(run.size());
    const double mean = sum / count;
    sums(kLow, c) = std::min<double>(sums(kLow, c), run.minCoeff());
    sums(kHigh, c) = std::max<double>(sums(kHigh, c), run.maxCoeff());
    sums(kCount, c) += count;
    sums(kActive, c) += activeIn(run).sum();
    sums(kSum, c) += sum;
    sums(kSquares, c) += (run - static_cast<float>(mean)).square().sum() + sum * mean;
  };
  forEachRun(x, channels, [&](int64_t c, int64_t first, int64_t count) {
    const Numbers run(x.data<float>() + first, count);
    if (const float sum = run.sum(); std::isfinite(sum)) return take(c, run, sum);
    for (const float& number : std::span(run.data(), count)) {
      if (std::isfinite(number)) take(c, Numbers(&number, 1), number);
    }
  });
  return Tensor::copyOf(DType::Float64, {sums.size()},
                        std::as_bytes(std::span(sums.data(), sums.size())));
}

/// The model for inputs of the sizes of `example`. Its outputs are `values`, and then its own.
Model fixedFor(const Model& model, Values values, const Tensors& example) {
  const auto outOfReach = valuesOutOfReach(model.graph);
  std::ranges::copy_if(model.graph.outputs(), std::back_inserter(values),
                       [&](const Value* y) { return !outOfReach.contains(y); });
  return withInputsLike(partOf(model, values), example);
}

class Profiler {
 public:
  Profiler(const Model& model, const Values& values, const Calibration& calibration)
      : values_(values),
        calibration_(calibration),
        example_(calibration[0]),
        part_(fixedFor(model, values, example_)),
        copies_(part_.graph.outputs().begin(), part_.graph.outputs().end()),
        ends_(copies_.begin() + std::ssize(values), copies_.end()) {
    copies_.resize(values.size());
    findEnds();
  }

  Profiles run(const Model& model) {
    measureNumbers(model);
    if (!ends_.empty()) measureGains();
    return std::move(profiles_);
  }

 private:
  void findEnds() {
    std::erase_if(ends_, [](const Value* y) { return !takesGradient(y); });
    std::unordered_set<const Value*> fed(ends_.begin(), ends_.end());
    const std::unordered_set<const Value*> wanted(copies_.begin(), copies_.end());
    for (const GraphNode* layer : lastFirst(part_.graph)) {
      const GraphNode& node = *layer;
      for (const Value* y : node.outputs()) {
        if (wanted.contains(y) && takesGradient(y) && fed.insert(y).second) ends_.push_back(y);
      }
      if (std::ranges::any_of(node.outputs(), [&](const Value* y) { return fed.contains(y); }))
        std::ranges::copy_if(node.inputs(), std::inserter(fed, fed.end()), takesGradient);
    }
  }

  void measureNumbers(const Model& model) {
    std::vector<Sums> totals;
    for (const Value* value : values_) totals.push_back(noMoments(channelsIn(value)));
    calibration_.observe(
        model, values_, calibration_.indices(false), "measuring channels",
        [&](size_t, size_t index, const Tensor& x) { return momentsIn(x, totals[index].cols()); },
        [&](const Tensors& batch) {
          for (size_t i = 0; i < batch.size(); ++i) {
            Sums& total = totals[i];
            const Eigen::Map<const Sums> own(batch[i].data<double>(), kMoments, total.cols());
            total.row(kLow) = total.row(kLow).min(own.row(kLow));
            total.row(kHigh) = total.row(kHigh).max(own.row(kHigh));
            total.bottomRows(kMoments - kCount) += own.bottomRows(kMoments - kCount);
          }
        });
    for (size_t i = 0; i < values_.size(); ++i) {
      Profile& profile = profiles_[values_[i]];
      for (const auto& sums : totals[i].colwise()) {
        const double mean = sums[kSum] / sums[kCount];
        profile.push_back(
            sums[kCount] == 0
                ? ChannelProfile()
                : ChannelProfile{sums[kLow], sums[kHigh], mean,
                                 std::max(sums[kSquares] / sums[kCount] - mean * mean, 0.0), 0,
                                 sums[kActive] / sums[kCount]});
      }
    }
  }

  /// The first that have the sizes of the example.
  std::vector<size_t> probedBatches() const {
    std::vector<size_t> batches;
    const auto isAlike = [](const Tensor& a, const Tensor& b) { return a.shape() == b.shape(); };
    for (const size_t index : calibration_.indices(false)) {
      if (batches.size() < kProbedBatches &&
          std::ranges::equal(calibration_[index], example_, isAlike))
        batches.push_back(index);
    }
    return batches;
  }

  /// For each end, the size of the gradient that makes its squared error a share of its variation.
  std::vector<std::vector<float>> probeSizes(const std::vector<size_t>& batches) const {
    std::vector<metrics::Variation> variations(ends_.size());
    calibration_.observe(
        part_, ends_, batches, "measuring outputs",
        [](size_t, size_t, const Tensor& y) { return Tensor::of(y.shape(), y.values<double>()); },
        [&](const Tensors& batch) {
          for (size_t i = 0; i < batch.size(); ++i)
            variations[i].add(batch[i].shape(),
                              {batch[i].data<double>(), static_cast<size_t>(batch[i].size())});
        });
    std::vector<std::vector<float>> sizes;
    for (const Value* end : ends_) {
      const Ints shape = end->type().dims();
      auto [axis, numbers] = variations[sizes.size()].spread();
      for (double& number : numbers)
        number = 1 / std::sqrt(number * static_cast<double>(product(shape)));
      Ints along(shape.size(), 1);
      if (axis >= 0) along[axis] = shape[axis];
      sizes.push_back(ops::broadcastTo(Tensor::of(along, numbers), shape).values<float>());
    }
    return sizes;
  }

  /// Gives the part an input for each end's gradient. Its outputs become each value that has a
  /// gradient and then that. Returns the indices of those values.
  std::vector<size_t> addGradients() {
    Graph& graph = part_.graph;
    const std::vector<const GraphNode*> layers = lastFirst(graph);
    Backpropagation back(part_);
    for (const Value* end : ends_) {
      GraphValue* probe = graph.addInput("probe");
      probe->setType(TensorType::of(DType::Float32, end->type().dims()));
      probe->declared = std::make_shared<const Declaration>(Declaration{probe->type()});
      back.feed(end, probe);
    }
    for (const GraphNode* layer : layers) back.through(*layer);
    std::vector<size_t> reached;
    Values outputs;
    for (size_t i = 0; i < copies_.size(); ++i) {
      if (!back.of(copies_[i])) continue;
      reached.push_back(i);
      outputs.insert(outputs.end(), {copies_[i], back.of(copies_[i])});
    }
    part_ = partOf(part_, outputs);
    return reached;
  }

  /// 0 is on every grid, so only the other numbers can be wrong.
  static Eigen::ArrayXd gainsIn(const Tensor& tensor, const Tensor& gradient, int64_t channels) {
    const Tensor x = tensor.as(DType::Float32);
    const Tensor g = gradient.as(DType::Float32);
    Eigen::ArrayXd gains = Eigen::ArrayXd::Zero(channels);
    forEachRun(x, channels, [&](int64_t c, int64_t first, int64_t count) {
      const Numbers own(x.data<float>() + first, count);
      const double sum = (activeIn(own) * Numbers(g.data<float>() + first, count)).square().sum();
      if (std::isfinite(sum)) gains[c] += sum;
    });
    return gains;
  }

  void measureGains() {
    const std::vector<size_t> batches = probedBatches();
    const std::vector<std::vector<float>> sizes = probeSizes(batches);
    std::vector<Ints> shapes;
    for (const Value* end : ends_) shapes.push_back(end->type().dims());
    const auto inputsOf = [&](size_t i) {
      Tensors inputs = calibration_[batches[i]];
      Random random(i);
      for (size_t k = 0; k < sizes.size(); ++k) {
        std::vector<float> probe = randomSigns(random, std::ssize(sizes[k]));
        std::ranges::transform(probe, sizes[k], probe.begin(), std::multiplies());
        inputs.push_back(Tensor::of(shapes[k], probe));
      }
      return inputs;
    };
    const std::vector<size_t> reached = addGradients();
    const Workers& workers = calibration_.workers();
    Runner runner(std::move(part_), inputsOf(0), workers.threads);
    const auto count = static_cast<double>(batches.size());
    Countdown countdown(workers.progress, "measuring what an error costs", count);
    parallelInOrder(
        batches.size(), workers.threads,
        [&](size_t i) {
          std::vector<Eigen::ArrayXd> gains(reached.size());
          runner.run(inputsOf(i), [&](const Tensors& results) {
            parallelFor(gains.size(), runner.threadsOfARun(), [&](size_t k, int) {
              gains[k] =
                  gainsIn(results[2 * k], results[2 * k + 1], channelsIn(values_[reached[k]]));
            });
          });
          return gains;
        },
        [&](size_t, const std::vector<Eigen::ArrayXd>& gains) {
          for (size_t k = 0; k < gains.size(); ++k) {
            Profile& profile = profiles_[values_[reached[k]]];
            for (int64_t c = 0; c < gains[k].size(); ++c) profile[c].gain += gains[k][c] / count;
          }
          countdown.advance();
        });
  }

  const Values& values_;
  const Calibration& calibration_;
  Tensors example_;
  Model part_;
  /// In the part: the values, and where gradients begin.
  Values copies_;
  Values ends_;
  Profiles profiles_;
};

}  // namespace

void ChannelProfile::scale(double factor) {
  *this = {low * factor,
           high * factor,
           mean * factor,
           variance * factor * factor,
           gain / (factor * factor),
           activity};
}

Profiles profilesOf(const Model& model, const Values& values, const Calibration& calibration) {
  return values.empty() ? Profiles() : Profiler(model, values, calibration).run(model);
}

}  // namespace ceras::learn
