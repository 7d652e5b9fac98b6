#include "learn/calibration.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ops/common.hpp"
#include "runtime/runner.hpp"

namespace ceras::learn {
namespace {

/// More gain nothing measurable.
constexpr size_t kMostSamples = 2048;
constexpr size_t kMostBytes = size_t{320} << 20U;
/// Copies fill up to this number.
constexpr size_t kEnoughSamples = 512;

/// Where the first and the last pixel of a copy lie in its original, as fractions of each axis.
struct View {
  double left, right, top, bottom;
};
constexpr std::array<View, 3> kViews{
    {{1, 0, 0, 1}, {0.03, 0.88, 0.1, 0.95}, {0.97, 0.2, 0.05, 0.82}}};

/// Linear interpolation along the middle axis of x[outer, length, inner].
std::vector<float> resampled(const std::vector<float>& x, int64_t length, int64_t inner,
                             double first, double last) {
  std::vector<float> y(x.size());
  for (int64_t i = 0; i < length; ++i) {
    const double position =
        first * static_cast<double>(length - 1) + (last - first) * static_cast<double>(i);
    const auto below = static_cast<int64_t>(position);
    const int64_t above = std::min(below + 1, length - 1);
    const auto past = static_cast<float>(position - static_cast<double>(below));
    for (int64_t outer = 0; outer < std::ssize(x); outer += length * inner) {
      for (int64_t k = 0; k < inner; ++k) {
        const float a = x[outer + below * inner + k];
        y[outer + i * inner + k] = a + past * (x[outer + above * inner + k] - a);
      }
    }
  }
  return y;
}

bool isFinite(const Tensor& x) {
  const Tensor wide = isFloat(x.dtype()) ? x.as(DType::Float32) : Tensor();
  return std::all_of(wide.data<float>(), wide.data<float>() + wide.size(),
                     [](float value) { return std::isfinite(value); });
}

}  // namespace

std::vector<size_t> chosenBatches(const data::Dataset& set) {
  size_t bytes = 1;
  for (const Tensor& x : set.batch(0)) bytes += x.bytes().size();
  const size_t most =
      std::max<size_t>(std::min(kMostSamples / set.batchSize(), kMostBytes / bytes), 4);
  const size_t count = std::min(set.batches(), most);
  std::vector<size_t> chosen(count);
  std::iota(chosen.begin(), chosen.end(), 0);
  std::sort(chosen.begin(), chosen.end(),
            [](size_t a, size_t b) { return goldenSequence(a) < goldenSequence(b); });
  for (size_t& index : chosen) index = index * set.batches() / count;
  return chosen;
}

std::vector<size_t> validationBatches(const data::Dataset& set) {
  const std::vector<size_t> chosen = chosenBatches(set);
  std::vector<size_t> batches;
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (isSetAside(i)) batches.push_back(chosen[i]);
  }
  return batches;
}

Calibration::Calibration(const data::Dataset& set, const Graph& graph, Workers workers)
    : workers_(std::move(workers)), batchSize_(set.batchSize()), available_(set.samples()) {
  const std::vector<size_t> chosen = chosenBatches(set);
  Countdown countdown(workers_.progress, "reading the calibration data",
                      static_cast<double>(chosen.size()));
  const auto read = [&](size_t index) {
    Tensors batch = set.batch(chosen[index]);
    if (!std::all_of(batch.begin(), batch.end(), isFinite))
      fail("{} holds NaN or an infinity", set.nameOf(chosen[index]));
    return batch;
  };
  parallelInOrder(chosen.size(), workers_.threads, read, [&](size_t, Tensors batch) {
    originals_.push_back(std::move(batch));
    countdown.advance();
  });
  fitted_ = indices(false);
  if (graph.inputs().size() != 1 || !data::ImageLayout::fits(*graph.inputs()[0])) return;
  layout_ = data::ImageLayout::of(*graph.inputs()[0]);
  const size_t enough = std::max(kEnoughSamples / batchSize_, originals());
  copies_ = std::min(enough - originals(), kViews.size() * fitted_.size());
}

Tensors Calibration::operator[](size_t index) const {
  if (index < originals()) return originals_[index];
  index -= originals();
  const Tensor& x = originals_[fitted_[index % fitted_.size()]][0];
  const View& view = kViews.at(index / fitted_.size());
  const int64_t height = x.shape()[layout_.channelsLast ? 1 : 2];
  const int64_t width = x.shape()[layout_.channelsLast ? 2 : 3];
  const int64_t inner = layout_.channelsLast ? layout_.channels : 1;
  const std::vector<float> y =
      resampled(resampled(x.values<float>(), width, inner, view.left, view.right), height,
                width * inner, view.top, view.bottom);
  return {Tensor::of(x.shape(), y).as(x.dtype())};
}

std::vector<size_t> Calibration::indices(bool validation) const {
  std::vector<size_t> list;
  for (size_t i = 0; i < originals(); ++i) {
    if (isForValidation(i) == validation) list.push_back(i);
  }
  return list;
}

void Calibration::observe(const Model& model, const Values& values,
                          const std::vector<size_t>& batches, const std::string& activity,
                          const Digest& digest,
                          const std::function<void(const Tensors&)>& take) const {
  Runner runner(partOf(model, values), originals_[0], workers_.threads);
  Countdown countdown(workers_.progress, activity, static_cast<double>(batches.size()));
  parallelInOrder(
      batches.size(), workers_.threads,
      [&](size_t i) {
        Tensors digests(values.size());
        runner.run((*this)[batches[i]], [&](const Tensors& results) {
          parallelFor(results.size(), runner.threadsOfARun(),
                      [&](size_t k, int) { digests[k] = digest(i, k, results[k]); });
        });
        return digests;
      },
      [&](size_t, const Tensors& result) {
        take(result);
        countdown.advance();
      });
}

std::string Calibration::describe() const {
  const size_t used = samples();
  return fmt::format("{}{}, {} of them for validation",
                     used < available_ ? withCommas(static_cast<double>(used)) + " of " : "",
                     counted(available_, "sample"), (originals() - fitted_.size()) * batchSize_);
}

}  // namespace ceras::learn
