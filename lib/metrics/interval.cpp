#include "metrics/interval.hpp"

#include <algorithm>
#include <random>

namespace ceras::metrics {

std::optional<std::array<double, 2>> intervalOf(
    size_t samples, const std::function<std::optional<double>(const Draws&)>& figure) {
  constexpr int kRounds = 400;
  constexpr size_t kTails = 40;
  std::mt19937_64 random(samples);
  std::vector<double> figures;
  for (int round = 0; round < kRounds; ++round) {
    Draws draws(samples);
    for (size_t i = 0; i < samples; ++i) ++draws[random() % samples];
    if (const auto value = figure(draws)) figures.push_back(*value);
  }
  if (figures.empty()) return std::nullopt;
  std::ranges::sort(figures);
  const size_t tail = figures.size() / kTails;
  return std::array{figures[tail], figures[figures.size() - 1 - tail]};
}

}  // namespace ceras::metrics
