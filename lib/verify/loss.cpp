#include "verify/loss.hpp"

#include <algorithm>

#include "metrics/noise.hpp"
#include "support/text.hpp"

namespace ceras {

Loss Loss::ofNoise(const Accuracy& accuracy) {
  Loss loss{.task = accuracy.task, .samples = accuracy.samples};
  for (const Accuracy::Output& output : accuracy.outputs) {
    loss.noise += output.noise;
    loss.points = std::max(loss.points, 100 * std::min(1.0, output.noise));
  }
  return loss;
}

Loss Loss::of(const Accuracy& accuracy, bool promises) {
  // Answers that so little noise changes are near ties, as among the outputs of a regression.
  constexpr double kMostPointsOfANoise = 1000;
  Loss loss = ofNoise(accuracy);
  if (accuracy.isJudgedByLabels() || (accuracy.agreement && promises)) {
    loss.measure = accuracy.isJudgedByLabels() ? Labels : Agreement;
    loss.points = accuracy.drop().value();
  } else if (accuracy.likelyDrop &&
             (accuracy.isResized || *accuracy.likelyDrop <= kMostPointsOfANoise * loss.noise)) {
    loss.measure = Likely;
    loss.points = *accuracy.likelyDrop;
  }
  return loss;
}

bool Loss::exceeds(double limit) const {
  constexpr double kSlack = 1e-9;  // A drop of exactly that much passes.
  return points > limit + kSlack;
}

std::string Loss::describe() const {
  const std::string where = onCalibration ? " on the calibration data" : "";
  if (measure == Noise) {
    return fmt::format("an output's noise is {:.1f}% of its variation{}{}", points,
                       points < 100 ? "" : " or more", where);
  }
  const std::string metric = task == Task::Classify ? "top-1 accuracy" : namesOf(task).metric;
  if (measure == Likely)
    return fmt::format("{} fell by an estimated {:.1f} points{}", metric, points, where);
  return fmt::format("{} fell by {:.2f} points{}",
                     measure == Labels ? metric : "agreement with the source", points, where);
}

std::string Loss::key() const {
  const std::string metric = namesOf(task).key;
  return std::array<std::string, 4>{metric, "agreement", "likely_" + metric, "noise"}.at(measure);
}

}  // namespace ceras
