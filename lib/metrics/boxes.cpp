#include "metrics/boxes.hpp"

#include <algorithm>
#include <utility>

namespace ceras::metrics {
namespace {

constexpr unsigned kOverlaps = 10;

double overlapOf(const Box& box, const Box& other) {
  const double width = std::min(box.right, other.right) - std::max(box.left, other.left);
  const double height = std::min(box.bottom, other.bottom) - std::max(box.top, other.top);
  if (box.kind != other.kind || width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  return shared / (other.role == Box::Crowd ? box.area() : box.area() + other.area() - shared);
}

}  // namespace

BoxList suppressed(BoxList candidates, double iou, size_t most) {
  std::ranges::stable_sort(candidates, std::greater(), &Box::confidence);
  BoxList kept;
  for (const Box& box : candidates) {
    if (kept.size() == most) break;
    if (std::ranges::none_of(kept, [&](const Box& b) { return overlapOf(box, b) > iou; }))
      kept.push_back(box);
  }
  return kept;
}

void AveragePrecision::add(const BoxList& found, const BoxList& truth) {
  std::vector<uint16_t> taken(truth.size());
  std::vector<double> overlaps(truth.size());
  for (const Box& box : found) {
    std::ranges::transform(truth, overlaps.begin(),
                           [&](const Box& b) { return overlapOf(box, b); });
    Detection detection{box.confidence, images_};
    for (unsigned i = 0; i < kOverlaps; ++i) {
      const unsigned bit = 1U << i;
      const auto worth = [&](size_t k) {
        return std::pair(truth[k].role == Box::Plain, overlaps[k]);
      };
      std::optional<size_t> best;
      for (size_t k = 0; k < truth.size(); ++k) {
        const bool isFree = (taken[k] & bit) == 0 || truth[k].role == Box::Crowd;
        if (overlaps[k] >= 0.5 + 0.05 * i && isFree && (!best || worth(k) >= worth(*best)))
          best = k;
      }
      if (!best) continue;
      taken[*best] |= bit;
      (truth[*best].role == Box::Plain ? detection.right : detection.excused) |= bit;
    }
    classes_[box.kind].detections.push_back(detection);
  }
  for (const Box& label : truth) {
    if (label.role == Box::Plain) classes_[label.kind].labels.push_back(images_);
  }
  ++images_;
  isSorted_ = false;
}

/// The mean, at 101 recalls, of the best precision that reaches so far.
double AveragePrecision::precisionOf(const Class& own, double labels, unsigned bit,
                                     const Draws& draws) {
  constexpr int kSteps = 100;
  std::vector<std::pair<double, double>> curve;  // The recall and the precision.
  double right = 0;
  double all = 0;
  for (const Detection& detection : own.detections) {
    const double count = (detection.excused & bit) == 0 ? timesDrawn(draws, detection.image) : 0;
    all += count;
    if (count == 0 || (detection.right & bit) == 0) continue;
    right += count;
    curve.emplace_back(right / labels, right / all);
  }
  double sum = 0;
  double best = 0;
  for (int step = kSteps; step >= 0; --step) {
    for (; !curve.empty() && curve.back().first >= step * (1.0 / kSteps); curve.pop_back())
      best = std::max(best, curve.back().second);
    sum += best;
  }
  return sum / (kSteps + 1);
}

std::optional<double> AveragePrecision::mean(const Draws& draws) {
  const bool wasSorted = std::exchange(isSorted_, true);
  double sum = 0;
  int count = 0;
  for (auto& [kind, own] : classes_) {
    if (!wasSorted)
      std::ranges::stable_sort(own.detections, std::greater(), &Detection::confidence);
    double labels = 0;
    for (const uint32_t image : own.labels) labels += timesDrawn(draws, image);
    for (unsigned i = 0; i < kOverlaps && labels > 0; ++i, ++count)
      sum += precisionOf(own, labels, 1U << i, draws);
  }
  return count > 0 ? std::optional(100 * sum / count) : std::nullopt;
}

}  // namespace ceras::metrics
