#include "metrics/classes.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace ceras::metrics {

Classes answersIn(std::span<const double> scores, int64_t classes) {
  Classes answers;
  for (auto row = scores.begin(); row != scores.end(); row += classes)
    answers.push_back(std::max_element(row, row + classes) - row);
  return answers;
}

double agreement(const Classes& answers, const Classes& labels) {
  double same = 0;
  for (size_t i = 0; i < answers.size(); ++i) same += answers[i] == labels[i] ? 1 : 0;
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

}  // namespace ceras::metrics
