#include <algorithm>
#include <cmath>

#include "verify/judges.hpp"

namespace ceras {
namespace {

using metrics::AveragePrecision;
using metrics::BoxList;

BoxList confidentAmong(BoxList boxes) {
  std::erase_if(boxes, [](const metrics::Box& box) {
    return box.confidence <= BoxLimits().confidence || box.area() <= 0;
  });
  return boxes;
}

class JudgeOfBoxes : public Judge {
 public:
  JudgeOfBoxes(const Reading& reading, const data::Annotations& labels)
      : reading_(reading), labels_(labels) {}

  std::function<void()> read(size_t batch, Answers before, Answers after) override {
    const size_t first = batch * after.set.batchSize();
    std::vector<std::array<data::Marks, 2>> found;
    for (size_t i = 0; i < after.set.samplesIn(batch); ++i) {
      const auto marksOf = [&](Answers own) {
        return reading_.marksIn(own.output, static_cast<int64_t>(i), own.set.windowOf(first + i),
                                BoxLimits::forScoring());
      };
      found.push_back({marksOf(before), marksOf(after)});
    }
    return [this, first, found, &set = after.set] {
      for (size_t i = 0; i < found.size(); ++i)
        add(first + i, set.nameOfSample(first + i), found[i]);
    };
  }

  void conclude(Accuracy& accuracy) override {
    const auto scoreOf = [](AveragePrecision& precision) -> Score {
      return [&](const metrics::Draws& draws) { return precision.mean(draws); };
    };
    accuracy.classes = reading_.classes();
    accuracy.changed = std::move(changed_);
    Scores scores{scoreOf(agreement_), scoreOf(before_), scoreOf(after_), highest_, labels_.names};
    constexpr double kNextToNothing = 2;
    if (before_.mean() < kNextToNothing) scores.chance = 0;
    scores.fillIn(accuracy);
    // Much of a small disagreement is between boxes that are as good as each other.
    constexpr double kUsualScore = 40;
    if (accuracy.agreement)
      accuracy.likelyDrop = kUsualScore * std::pow(1 - *accuracy.agreement / 100, 2);
  }

 private:
  void add(size_t sample, const std::string& name, std::array<data::Marks, 2> found) {
    auto& [was, is] = found;
    if (!labels_.images.empty()) {
      BoxList truth = labels_.images[sample].boxes;
      const auto width = static_cast<double>(is.window.columns.image);
      const auto height = static_cast<double>(is.window.rows.image);
      for (metrics::Box& box : truth) {
        highest_ = std::max(highest_, box.kind);
        if (!labels_.images[sample].isInPixels) continue;
        for (double* x : {&box.left, &box.right}) *x /= width;
        for (double* y : {&box.top, &box.bottom}) *y /= height;
      }
      before_.add(was.boxes, truth);
      after_.add(is.boxes, truth);
    }
    was.boxes = confidentAmong(was.boxes);
    agreement_.add(is.boxes, was.boxes);
    AveragePrecision own;
    own.add(is.boxes, was.boxes);
    is.boxes = confidentAmong(is.boxes);
    addChanged(changed_, {.sample = sample,
                          .name = name,
                          .agreement = own.mean().value_or(100),
                          .marks = std::move(found)});
  }

  const Reading& reading_;
  const data::Annotations& labels_;
  AveragePrecision agreement_;
  AveragePrecision before_;
  AveragePrecision after_;
  int64_t highest_ = 0;
  std::vector<Accuracy::Changed> changed_;
};

}  // namespace

std::unique_ptr<Judge> judgeOfBoxes(const Reading& reading, const data::Annotations& labels) {
  return std::make_unique<JudgeOfBoxes>(reading, labels);
}

}  // namespace ceras
