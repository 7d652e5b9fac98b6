#include "verify/loss.hpp"

#include <algorithm>

#include "metrics/noise.hpp"
#include "support/text.hpp"

namespace ceras {

Loss Loss::ofNoise(const Accuracy& accuracy) {
  Loss loss{.samples = accuracy.samples};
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
    loss.metric = accuracy.isJudgedByLabels() ? Top1 : Agreement;
    loss.points = accuracy.drop().value();
  } else if (accuracy.likelyDrop && *accuracy.likelyDrop <= kMostPointsOfANoise * loss.noise) {
    loss.metric = LikelyTop1;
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
  if (metric == LikelyTop1)
    return fmt::format("top-1 accuracy fell by an estimated {:.1f} points{}", points, where);
  if (metric == Noise) {
    return fmt::format("an output's noise is {:.1f}% of its variation{}{}", points,
                       points < 100 ? "" : " or more", where);
  }
  return fmt::format("{} fell by {:.2f} points{}",
                     metric == Top1 ? "top-1 accuracy" : "agreement with the source", points,
                     where);
}

}  // namespace ceras
