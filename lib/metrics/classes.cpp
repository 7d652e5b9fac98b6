#include "metrics/classes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace ceras::metrics {

Classes answersIn(std::span<const double> scores, int64_t classes) {
  Classes answers;
  for (auto row = scores.begin(); row != scores.end(); row += classes)
    answers.push_back(std::max_element(row, row + classes) - row);
  return answers;
}

double agreement(const Classes& answers, const Classes& labels, const Draws& draws) {
  double same = 0;
  for (size_t i = 0; i < answers.size(); ++i)
    same += answers[i] == labels[i] ? timesDrawn(draws, i) : 0;
  return 100 * same / static_cast<double>(answers.size());
}

double chanceOf(const Classes& answers, const Classes& labels) {
  std::map<int64_t, double> counts;
  for (const int64_t label : labels) ++counts[label];
  double hits = 0;
  for (const int64_t answer : answers) hits += counts[answer];
  return 100 * hits / static_cast<double>(answers.size()) / static_cast<double>(labels.size());
}

bool isNearChance(const Classes& answers, const Classes& labels) {
  // A working model is well on its way from chance to perfect, and further than luck goes in one
  // case of a hundred.
  constexpr double kShareOfTheWay = 1.0 / 8;
  constexpr double kDeviations = 2.33;
  const double chance = chanceOf(answers, labels);
  const double luck =
      kDeviations * std::sqrt(chance * (100 - chance) / static_cast<double>(answers.size()));
  return agreement(answers, labels) <= chance + std::max(kShareOfTheWay * (100 - chance), luck);
}

void Confidence::add(std::span<const double> scores, int64_t answer) {
  constexpr size_t kRivals = 32;
  constexpr double kSlack = 1e-2;
  const bool areProbabilities =
      std::ranges::min(scores) >= 0 &&
      std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < kSlack;
  std::vector<double> logits;
  for (const double score : scores) {
    const double logit = areProbabilities ? std::log(score) : score;
    logits.push_back(std::isnan(logit) ? -1e30 : std::clamp(logit, -1e30, 1e30));
  }
  Sample sample{std::vector<double>(std::min(kRivals, logits.size())), logits[answer]};
  std::ranges::partial_sort_copy(logits, sample.best, std::greater());
  const double top = sample.best[0];
  for (double& logit : sample.best) logit -= top;
  sample.answer -= top;
  samples_.push_back(std::move(sample));
}

std::pair<double, double> Confidence::meansAt(double sharpness) const {
  std::pair<double, double> means;
  for (const Sample& sample : samples_) {
    double sum = 0;
    for (const double logit : sample.best) sum += std::exp(sharpness * logit);
    const double share = 1 / sum / static_cast<double>(samples_.size());
    means.first += share;
    means.second += share * std::exp(sharpness * sample.answer);
  }
  return means;
}

double Confidence::likelyDrop() const {
  // Scores may be of any scale. A classifier that is worth deploying is right this often.
  constexpr double kLeastAccuracy = 0.8;
  constexpr double kSharper = 1.1;
  constexpr int kMostSteps = 400;
  double sharpness = 1;
  for (int i = 0; i < kMostSteps && meansAt(sharpness).first < kLeastAccuracy; ++i)
    sharpness *= kSharper;
  const auto [own, changed] = meansAt(sharpness);
  return 100 * (own - changed);
}

}  // namespace ceras::metrics
