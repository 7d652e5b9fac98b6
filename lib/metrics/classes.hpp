// Scoring a classifier. Shares are in percent.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ceras::metrics {

using Classes = std::vector<int64_t>;

/// The best of each row of `classes` scores; of several, the first.
Classes answersIn(std::span<const double> scores, int64_t classes);

/// The share of places at which both have the same class. Against labels, that is top-1.
double agreement(const Classes& answers, const Classes& labels);

/// What agreement() would be if the answers had nothing to do with the labels.
double chanceOf(const Classes& answers, const Classes& labels);
/// Whether the agreement is so near to that, that the labels prove nothing.
bool isNearChance(const Classes& answers, const Classes& labels);

}  // namespace ceras::metrics
