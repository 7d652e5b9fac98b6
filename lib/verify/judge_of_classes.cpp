#include <algorithm>
#include <cmath>
#include <numeric>

#include "metrics/classes.hpp"
#include "ops/common.hpp"
#include "verify/judges.hpp"

namespace ceras {
namespace {

class JudgeOfClasses : public Judge {
 public:
  explicit JudgeOfClasses(const data::Labels& labels) : labels_(labels) {}

  std::function<void()> read(size_t batch, Answers before, Answers after) override {
    const int64_t classes = classesIn(before.output, after.set.samplesIn(batch));
    if (classes == 0 || before.output.shape() != after.output.shape()) return [] {};
    return [this, batch, classes, &set = after.set, want = before.output.values<double>(),
            got = after.output.values<double>()] {
      classes_ = classes;
      add(set, batch * set.batchSize(), want, got);
    };
  }

  void conclude(Accuracy& accuracy) override {
    if (before_.size() != accuracy.samples) return;
    accuracy.classes = classes_;
    accuracy.changed = std::move(changed_);
    accuracy.typicalError = std::exp(logErrors_ / batches_);
    if (!ops::allEqual(before_, before_.at(0))) accuracy.likelyDrop = confidence_.likelyDrop();
    const auto scoreOf = [](const Ints& answers, const Ints& labels) -> Score {
      return
          [&](const metrics::Draws& draws) { return metrics::agreement(answers, labels, draws); };
    };
    Scores scores{scoreOf(after_, before_)};
    if (const Ints& labels = labels_.classes; !labels.empty()) {
      scores = {scores.agreement, scoreOf(before_, labels), scoreOf(after_, labels),
                std::ranges::max(labels), labels_.names};
      if (metrics::isNearChance(before_, labels))
        scores.chance = metrics::chanceOf(before_, labels);
    }
    scores.fillIn(accuracy);
  }

 private:
  void add(const data::Dataset& set, size_t sample, std::span<const double> want,
           std::span<const double> got) {
    ++batches_;
    logErrors_ += std::log(std::inner_product(
        want.begin(), want.end(), got.begin(), std::numeric_limits<double>::min(), std::plus(),
        [](double a, double b) { return (a - b) * (a - b); }));
    for (; !want.empty(); want = want.subspan(classes_), got = got.subspan(classes_), ++sample) {
      const int64_t was =
          before_.emplace_back(metrics::answersIn(want.first(classes_), classes_)[0]);
      const int64_t is = after_.emplace_back(metrics::answersIn(got.first(classes_), classes_)[0]);
      confidence_.add(want.first(classes_), is);
      if (was == is) continue;
      const Ints& labels = labels_.classes;
      addChanged(changed_, {sample, set.nameOfSample(sample), 0, was, is,
                            labels.empty() ? std::nullopt : std::optional(labels[sample])});
    }
  }

  const data::Labels& labels_;
  int64_t classes_ = 0;
  Ints before_;
  Ints after_;
  std::vector<Accuracy::Changed> changed_;
  metrics::Confidence confidence_;
  double logErrors_ = 0;
  double batches_ = 0;
};

}  // namespace

int64_t classesIn(const Tensor& scores, size_t samples) {
  const Ints& shape = scores.shape();
  const int64_t classes = scores.size() / static_cast<int64_t>(samples);
  const bool rows = shape.size() > 1 ? shape[0] == static_cast<int64_t>(samples) : samples == 1;
  return rows && classes > 1 && isNumeric(scores.dtype()) && ops::contains(shape, classes) ? classes
                                                                                           : 0;
}

std::unique_ptr<Judge> judgeOfClasses(const data::Labels& labels) {
  return std::make_unique<JudgeOfClasses>(labels);
}

}  // namespace ceras
