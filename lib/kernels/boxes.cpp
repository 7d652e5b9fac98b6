// Numbers are float64 until they are stored, so that no maths library can tip the order of boxes.
#include <algorithm>
#include <cmath>
#include <limits>

#include "vision.hpp"

namespace ceras::kernels {
namespace {

/// An anchor's channels begin with four for the box, and one for whether there is an object.
constexpr int64_t kObjectness = 4;

struct FoundBox {
  float area() const { return (sides[2] - sides[0]) * (sides[3] - sides[1]); }
  bool hides(const FoundBox& other, float iou) const {
    const float width = std::min(sides[2], other.sides[2]) - std::max(sides[0], other.sides[0]);
    const float height = std::min(sides[3], other.sides[3]) - std::max(sides[1], other.sides[1]);
    return kind == other.kind && width > 0 && height > 0 &&
           width * height / (area() + other.area() - width * height) > iou;
  }

  std::array<float, 4> sides;
  float confidence;
  int32_t kind;
  int32_t order;
};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// The channels of one cell of a map.
class CellOfMap {
 public:
  CellOfMap(const Boxes::Map& map, const void* array, int64_t offset)
      : map_(map), array_(array), offset_(offset) {}

  double operator[](int64_t channel) const {
    const int64_t at = offset_ + channel * map_.steps[1];
    if (map_.type == Type::Float32) return static_cast<const float*>(array_)[at];
    const int64_t integer = map_.type == Type::Int8
                                ? int16_t{static_cast<const int8_t*>(array_)[at]}
                                : static_cast<const int16_t*>(array_)[at];
    return static_cast<float>(integer - map_.zero) * map_.scale;
  }

  /// The mean of the channels from `first` on, in which each counts as its softmax says.
  double expectation(int64_t first, int64_t count) const {
    double top = (*this)[first];
    for (int64_t i = 1; i < count; ++i) top = std::max(top, (*this)[first + i]);
    double sum = 0;
    double moment = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double share = std::exp((*this)[first + i] - top);
      sum += share;
      moment += share * static_cast<double>(i);
    }
    return moment / sum;
  }

 private:
  const Boxes::Map& map_;
  const void* array_;
  int64_t offset_;
};

/// Finds the candidates of one level of one image.
class LevelSearch {
 public:
  LevelSearch(const Boxes& work, int64_t level, const void* const* maps, int64_t image)
      : work_(work),
        level_(work.levels[level]),
        places_(maps[work.anchors > 0 ? level : 2 * level]),
        scores_(maps[work.anchors > 0 ? level : 2 * level + 1]),
        image_(image) {}

  /// Returns the new number of boxes.
  int32_t addTo(FoundBox* found, int32_t count) const {
    switch (level_.scores.type) {
      case Type::Int8: return search<int8_t>(found, count);
      case Type::Int16: return search<int16_t>(found, count);
      default: return search<float>(found, count);
    }
  }

 private:
  int64_t offsetIn(const Boxes::Map& map, int64_t anchor, int64_t row, int64_t column) const {
    return image_ * map.steps[0] + anchor * (kObjectness + 1 + work_.classes) * map.steps[1] +
           row * map.steps[2] + column * map.steps[3];
  }

  /// A stored number below this cannot pass the confidence.
  template <class T>
  T threshold() const {
    constexpr double kSlack = 1e-3;
    const double logit = std::log(work_.confidence / (1.0 - work_.confidence)) - kSlack;
    return static_cast<T>(
        std::clamp<double>(logit / level_.scores.scale + static_cast<double>(level_.scores.zero),
                           std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()));
  }

  template <class T>
  int32_t search(FoundBox* found, int32_t count) const {
    const T least = threshold<T>();
    const Boxes::Map& map = level_.scores;
    const int64_t step = map.steps[1];
    const int64_t first = work_.anchors > 0 ? kObjectness + 1 : 0;
    for (int64_t anchor = 0; anchor < std::max<int64_t>(work_.anchors, 1); ++anchor) {
      for (int64_t row = 0; row < level_.height; ++row) {
        int64_t offset = offsetIn(map, anchor, row, 0);
        for (int64_t column = 0; column < level_.width; ++column, offset += map.steps[3]) {
          const T* x = static_cast<const T*>(scores_) + offset;
          if (first > 0 && !(x[kObjectness * step] >= least)) continue;
          T top = x[first * step];
          for (int64_t c = first; c < first + work_.classes; ++c) top = std::max(top, x[c * step]);
          if (!(top >= least)) continue;
          int32_t kind = 0;
          while (x[(first + kind) * step] != top) ++kind;
          const CellOfMap cell(map, scores_, offset);
          const auto confidence = static_cast<float>(logistic(cell[first + kind]) *
                                                     (first > 0 ? logistic(cell[kObjectness]) : 1));
          if (!(confidence > work_.confidence)) continue;
          found[count] = {sidesAt(anchor, row, column), confidence, kind, count};
          ++count;
        }
      }
    }
    return count;
  }

  std::array<float, 4> sidesAt(int64_t anchor, int64_t row, int64_t column) const {
    const CellOfMap cell(level_.places, places_, offsetIn(level_.places, anchor, row, column));
    const auto distance = [&](int64_t side) {
      return work_.bins > 1 ? cell.expectation(side * work_.bins, work_.bins) : cell[side];
    };
    std::array<float, 4> sides{};
    for (const int64_t axis : {0, 1}) {
      const double middle = static_cast<double>(axis == 0 ? column : row) + 0.5;
      if (work_.anchors > 0) {
        const double centre = (middle + 2 * logistic(cell[axis]) - 1) * level_.stride;
        const double share = logistic(cell[axis + 2]);
        const double half = 2 * share * share * level_.anchors[2 * anchor + axis];
        sides[axis] = static_cast<float>(centre - half);
        sides[axis + 2] = static_cast<float>(centre + half);
      } else {
        sides[axis] = static_cast<float>((middle - distance(axis)) * level_.stride);
        sides[axis + 2] = static_cast<float>((middle + distance(axis + 2)) * level_.stride);
      }
    }
    return sides;
  }

  const Boxes& work_;
  const Boxes::Level& level_;
  const void* places_;
  const void* scores_;
  int64_t image_;
};

void writeBestBoxes(const Boxes& work, FoundBox* found, int32_t count, float* y) {
  std::sort(found, found + count, [](const FoundBox& a, const FoundBox& b) {
    return a.confidence != b.confidence ? a.confidence > b.confidence : a.order < b.order;
  });
  std::fill_n(y, work.most * Boxes::kRow, 0);
  int64_t kept = 0;
  for (int32_t i = 0; i < count && kept < work.most; ++i) {
    const FoundBox box = found[i];
    if (std::any_of(found, found + kept, [&](const FoundBox& b) { return b.hides(box, work.iou); }))
      continue;
    found[kept++] = box;
    for (size_t side = 0; side < box.sides.size(); ++side) {
      const Boxes::Mapping& mapping = work.mappings[side % 2];
      const float mapped = box.sides[side] * mapping.scale + mapping.shift;
      *y++ = mapping.limit > 0 ? std::clamp(mapped, 0.0F, mapping.limit) : mapped;
    }
    *y++ = box.confidence;
    *y++ = static_cast<float>(box.kind);
  }
}

}  // namespace

size_t scratchBytes(const Boxes& work) {
  int64_t cells = 0;
  for (int64_t i = 0; i < work.levelCount; ++i)
    cells += work.levels[i].height * work.levels[i].width;
  return cells * std::max<int64_t>(work.anchors, 1) * sizeof(FoundBox);
}

void findBoxes(Context& context, const Boxes& work, const void* const* maps, void* y) {
  const auto cost = static_cast<int64_t>(scratchBytes(work));
  context.share(work.batch, cost, [&](int64_t first, int64_t last, std::byte* scratch) {
    auto* found = reinterpret_cast<FoundBox*>(scratch);
    for (int64_t image = first; image < last; ++image) {
      int32_t count = 0;
      for (int64_t level = 0; level < work.levelCount; ++level)
        count = LevelSearch(work, level, maps, image).addTo(found, count);
      writeBestBoxes(work, found, count, static_cast<float*>(y) + image * work.most * Boxes::kRow);
    }
  });
}

}  // namespace ceras::kernels
