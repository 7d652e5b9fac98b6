#include "verify/judges.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace ceras {

void Scores::fillIn(Accuracy& accuracy) const {
  accuracy.agreement = agreement({});
  if (before) std::tie(accuracy.before, accuracy.after) = std::pair(before({}), after({}));
  // Labels that are wrong hide a loss: what the source gets wrong, the result cannot lose.
  if (accuracy.before && accuracy.classes > 0) {
    if (names > 0 && static_cast<int64_t>(names) != accuracy.classes) {
      accuracy.doubts.push_back(fmt::format(
          "sub-folders or labels name {} classes and the model has {}, so their sorted order may "
          "not be the model's; give the classes' numbers with --labels",
          names, accuracy.classes));
    } else if (highest >= accuracy.classes) {
      accuracy.doubts.push_back(fmt::format("a label is {}, and the model's classes are 0 to {}",
                                            highest, accuracy.classes - 1));
    }
  }
  if (accuracy.before && chance) {
    accuracy.doubts.push_back(fmt::format(
        "the source model itself scores {:.1f}% on {}, which is near chance ({:.1f}%); check the "
        "labels, and the preprocessing: --preprocess, --mean, --std, --pixel-range, --bgr and "
        "--resize",
        *accuracy.before, counted(accuracy.samples, "sample"), *chance));
  }
  const bool byLabels = accuracy.isJudgedByLabels();
  accuracy.dropInterval = metrics::intervalOf(accuracy.samples, [&](const metrics::Draws& draws) {
    const std::optional<double> was = byLabels ? before(draws) : 100;
    const std::optional<double> is = byLabels ? after(draws) : agreement(draws);
    return was && is ? std::optional(*was - *is) : std::nullopt;
  });
}

void addChanged(std::vector<Accuracy::Changed>& changed, Accuracy::Changed sample) {
  const auto place =
      std::ranges::upper_bound(changed, sample.agreement, {}, &Accuracy::Changed::agreement);
  if (sample.agreement < 100) changed.insert(place, std::move(sample));
  if (changed.size() > Accuracy::kMostChanged) changed.pop_back();
}

}  // namespace ceras
