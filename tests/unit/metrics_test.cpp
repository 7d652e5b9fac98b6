// Scores, on cases that are small enough to count.
#include "fixtures.hpp"
#include "metrics/classes.hpp"
#include "metrics/noise.hpp"

namespace ceras::test {
namespace {

using Numbers = std::vector<double>;

TEST_CASE("top-1 takes the first of equal scores, as NumPy's argmax does") {
  const Ints answers = metrics::answersIn(Numbers{1, 3, 3, 9, 0, 2, -2, -3, -1, 0, 0, 0}, 3);
  CHECK(answers == Ints{1, 0, 2, 0});
  CHECK(metrics::agreement(answers, {1, 0, 2, 1}) == 75);
}

TEST_CASE("always answering the most common class is chance, however high it scores") {
  Ints labels(100, 0);
  std::fill_n(labels.begin(), 10, 1);
  CHECK(metrics::chanceOf(Ints(100, 0), labels) == 90);
  CHECK(metrics::isNearChance(Ints(100, 0), labels));
  CHECK_FALSE(metrics::isNearChance(labels, labels));
}

TEST_CASE("an error of a tenth is 20 dB, and a NaN on one side only is the worst") {
  const auto decibels = [](const Numbers& got, const Numbers& want) {
    return std::round(metrics::decibels(metrics::Noise::of(got, want).ratio()));
  };
  CHECK(decibels({3.3, -4.4, NAN}, {3, -4, NAN}) == 20);
  CHECK(decibels({3, NAN}, {3, 4}) == -200);
}

}  // namespace
}  // namespace ceras::test
