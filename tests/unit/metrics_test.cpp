// Scores, on cases that are small enough to count.
#include "fixtures.hpp"
#include "metrics/classes.hpp"
#include "metrics/noise.hpp"
#include "metrics/variation.hpp"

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

TEST_CASE("a changed answer costs what the source thought of it") {
  metrics::Confidence confidence;
  confidence.add(Numbers{0.9, 0.1}, 1);
  confidence.add(Numbers{0.5, 0.5}, 1);
  confidence.add(Numbers{0, 1}, 1);
  confidence.add(Numbers{std::log(9.0), 0}, 0);
  CHECK(std::abs(confidence.likelyDrop() - 100 * 0.8 / 4) < 1e-9);
}

TEST_CASE("noise counts against each channel's variation, and not against its size") {
  metrics::Variation variation;
  for (int i = 0; i < 8; ++i) {
    const double sign = i % 2 == 0 ? 1 : -1;
    variation.add({1, 2}, Numbers{1e6 + 2 * sign, 100 * sign},
                  Numbers{1e6 + 2 * sign + 1, 100 * sign + 1});
  }
  CHECK(std::abs(variation.noiseRatio() - (1 / 4.0 + 1 / 1e4) / 2) < 1e-9);
  variation.add({1, 2}, Numbers{0, 0}, Numbers{NAN, 0});
  CHECK(std::isinf(variation.noiseRatio()));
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
