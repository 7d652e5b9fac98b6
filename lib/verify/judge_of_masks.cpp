#include <algorithm>
#include <cmath>
#include <set>

#include "support/text.hpp"
#include "verify/judges.hpp"

namespace ceras {
namespace {

using metrics::Mask;
using metrics::MeanOverlap;

class JudgeOfMasks : public Judge {
 public:
  JudgeOfMasks(const Reading& reading, const data::Annotations& labels)
      : reading_(reading), labels_(labels) {}

  std::function<void()> read(size_t batch, Answers before, Answers after) override {
    std::vector<Image> images;
    for (size_t i = 0; i < after.set.samplesIn(batch); ++i) {
      const size_t sample = batch * after.set.batchSize() + i;
      const auto marksOf = [&](Answers own) {
        return reading_.marksIn(own.output, static_cast<int64_t>(i), own.set.windowOf(sample));
      };
      images.push_back(compared({.sample = sample,
                                 .name = after.set.nameOfSample(sample),
                                 .marks = {marksOf(before), marksOf(after)}}));
    }
    return [this, images] {
      for (const Image& image : images) {
        agreement_.add(image.agreement);
        before_.add(image.before);
        after_.add(image.after);
        constant_.add(image.constant);
        for (const MeanOverlap::Counts& counts : image.constant) kinds_.insert(counts.kind);
        addChanged(changed_, image.changed);
      }
    };
  }

  void conclude(Accuracy& accuracy) override {
    const auto scoreOf = [](const MeanOverlap& overlap) -> Score {
      return [&](const metrics::Draws& draws) { return overlap.mean(draws); };
    };
    accuracy.classes = reading_.classes();
    accuracy.changed = std::move(changed_);
    Scores scores{scoreOf(agreement_), scoreOf(before_), scoreOf(after_),
                  kinds_.empty() ? 0 : static_cast<int64_t>(*kinds_.rbegin())};
    constexpr double kLead = 2;
    if (kinds_.size() == 1) {
      accuracy.doubts.emplace_back("the masks have only class 0, since 255 is ignored");
    } else if (before_.mean() < constant_.mean().value_or(0) + kLead) {
      scores.chance = constant_.mean();
    }
    scores.fillIn(accuracy);
    // Much of a small disagreement is at borders, where the source is wrong as often.
    constexpr double kUsualScore = 80;
    if (accuracy.agreement)
      accuracy.likelyDrop = kUsualScore * std::pow(1 - *accuracy.agreement / 100, 1.5);
  }

 private:
  struct Image {
    Accuracy::Changed changed;
    std::vector<MeanOverlap::Counts> agreement;
    std::vector<MeanOverlap::Counts> before;
    std::vector<MeanOverlap::Counts> after;
    /// Of always answering 0.
    std::vector<MeanOverlap::Counts> constant;
  };

  Image compared(Accuracy::Changed sample) const {
    Image image{std::move(sample)};
    const auto& [was, is] = image.changed.marks;
    const auto over = [](const data::Marks& marks, int64_t height, int64_t width) {
      return marks.window.inImage(marks.mask, height, width);
    };
    const int64_t height = was.window.rows.scaled;
    const int64_t width = was.window.columns.scaled;
    image.agreement = MeanOverlap::countsOf(over(is, height, width), over(was, height, width));
    MeanOverlap own;
    own.add(image.agreement);
    image.changed.agreement = own.mean().value_or(100);
    if (labels_.images.empty()) return image;
    const Mask truth = data::readMask(labels_.images[image.changed.sample].maskPath);
    image.before = MeanOverlap::countsOf(over(was, truth.height, truth.width), truth);
    image.after = MeanOverlap::countsOf(over(is, truth.height, truth.width), truth);
    image.constant =
        MeanOverlap::countsOf({.classes = std::vector<uint16_t>(truth.classes.size())}, truth);
    return image;
  }

  const Reading& reading_;
  const data::Annotations& labels_;
  MeanOverlap agreement_;
  MeanOverlap before_;
  MeanOverlap after_;
  MeanOverlap constant_;
  std::set<size_t> kinds_;
  std::vector<Accuracy::Changed> changed_;
};

}  // namespace

std::unique_ptr<Judge> judgeOfMasks(const Reading& reading, const data::Annotations& labels) {
  return std::make_unique<JudgeOfMasks>(reading, labels);
}

}  // namespace ceras
