// Boxes, and COCO's mean average precision of them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "metrics/interval.hpp"

namespace ceras::metrics {

struct Box {
  /// A label that is not Plain need not be found. A Crowd excuses any number of boxes inside it.
  enum Role { Plain, Difficult, Crowd };

  double area() const { return (right - left) * (bottom - top); }

  double left;
  double top;
  double right;
  double bottom;
  int64_t kind;
  double confidence = 1;
  Role role = Plain;
};
using BoxList = std::vector<Box>;

/// The best ones first, without those that a better one of their class overlaps by more than `iou`.
BoxList suppressed(BoxList candidates, double iou, size_t most);

/// Over the classes, and the overlaps from 0.5 to 0.95.
class AveragePrecision {
 public:
  /// The next image. `found` has the best first.
  void add(const BoxList& found, const BoxList& truth);
  /// In percent. Nothing if there is no label.
  std::optional<double> mean(const Draws& draws = {});

 private:
  struct Detection {
    double confidence;
    uint32_t image;
    /// A bit for each overlap.
    uint16_t right;
    uint16_t excused;
  };
  struct Class {
    std::vector<Detection> detections;
    /// The image of each label.
    std::vector<uint32_t> labels;
  };

  static double precisionOf(const Class& own, double labels, unsigned bit, const Draws& draws);

  std::map<int64_t, Class> classes_;
  uint32_t images_ = 0;
  bool isSorted_ = true;
};

}  // namespace ceras::metrics
