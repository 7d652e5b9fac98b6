// Scoring a classifier. Shares are in percent.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "metrics/interval.hpp"

namespace ceras::metrics {

using Classes = std::vector<int64_t>;

/// The best of each row of `classes` scores; of several, the first.
Classes answersIn(std::span<const double> scores, int64_t classes);

/// The share of places at which both have the same class. Against labels, that is top-1.
double agreement(const Classes& answers, const Classes& labels, const Draws& draws = {});

/// What agreement() would be if the answers had nothing to do with the labels.
double chanceOf(const Classes& answers, const Classes& labels);
/// Whether the agreement is so near to that, that the labels prove nothing.
bool isNearChance(const Classes& answers, const Classes& labels);

/// Estimates what top-1 loses where there are no labels. A changed answer costs the probability
/// that the source gave its own answer, less the one that it gave the new answer. So a flip between
/// two near ties costs little.
class Confidence {
 public:
  /// The source's scores for one sample, which are logits or probabilities, and the new answer.
  void add(std::span<const double> scores, int64_t answer);
  /// In points.
  double likelyDrop() const;

 private:
  struct Sample {
    /// Logits, less the best: the highest ones, and that of the new answer.
    std::vector<double> best;
    double answer;
  };
  /// The means of the best probability and of that of the new answer, with sharper logits.
  std::pair<double, double> meansAt(double sharpness) const;

  std::vector<Sample> samples_;
};

}  // namespace ceras::metrics
