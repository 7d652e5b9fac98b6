#include "metrics/masks.hpp"

#include <algorithm>
#include <map>

namespace ceras::metrics {

std::vector<MeanOverlap::Counts> MeanOverlap::countsOf(const Mask& found, const Mask& truth) {
  std::vector<Counts> counts;
  for (size_t i = 0; i < truth.classes.size(); ++i) {
    const size_t got = found.classes[i];
    const size_t want = truth.classes[i];
    if (got == Mask::kIgnored || want == Mask::kIgnored) continue;
    while (counts.size() <= std::max(got, want)) counts.push_back({counts.size()});
    ++counts[want].either;
    ++(got == want ? counts[got].shared : counts[got].either);
  }
  std::erase_if(counts, [](const Counts& own) { return own.either == 0; });
  return counts;
}

std::optional<double> MeanOverlap::mean(const Draws& draws) const {
  std::map<size_t, std::pair<double, double>> totals;
  for (size_t i = 0; i < images_.size(); ++i) {
    const double times = timesDrawn(draws, i);
    if (times == 0) continue;
    for (const Counts& own : images_[i]) {
      totals[own.kind].first += times * static_cast<double>(own.shared);
      totals[own.kind].second += times * static_cast<double>(own.either);
    }
  }
  double sum = 0;
  for (const auto& [kind, total] : totals) sum += total.first / total.second;
  return totals.empty() ? std::nullopt
                        : std::optional(100 * sum / static_cast<double>(totals.size()));
}

}  // namespace ceras::metrics
