#include "data/window.hpp"

namespace ceras::data {
namespace {

/// For each of so many pixels of the image: its cell among those of the input, or -1.
std::vector<int64_t> cellsAlong(const Placing& axis, int64_t pixels, int64_t cells) {
  std::vector<int64_t> list;
  for (int64_t i = 0; i < pixels; ++i) {
    // Twice the pixel's middle, so that all stays in whole numbers.
    const int64_t place = (2 * i + 1) * axis.scaled + 2 * pixels * axis.start;
    const int64_t cell = place * cells / (2 * pixels * axis.input);
    list.push_back(place >= 0 && cell < cells ? cell : -1);
  }
  return list;
}

}  // namespace

metrics::BoxList Window::inImage(metrics::BoxList boxes) const {
  for (metrics::Box& box : boxes) {
    for (double* x : {&box.left, &box.right}) *x = columns.shareAt(*x);
    for (double* y : {&box.top, &box.bottom}) *y = rows.shareAt(*y);
  }
  return boxes;
}

metrics::Mask Window::inImage(const metrics::Mask& mask, int64_t height, int64_t width) const {
  metrics::Mask result{height, width};
  result.classes.reserve(height * width);
  const std::vector<int64_t> across = cellsAlong(columns, width, mask.width);
  for (const int64_t row : cellsAlong(rows, height, mask.height)) {
    for (const int64_t column : across)
      result.classes.push_back(row < 0 || column < 0 ? metrics::Mask::kIgnored
                                                     : mask.classes[row * mask.width + column]);
  }
  return result;
}

}  // namespace ceras::data
