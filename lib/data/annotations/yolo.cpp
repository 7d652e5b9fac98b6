// A line has a class, and then the centre and the size of a box or the corners of an outline.
#include <algorithm>
#include <sstream>

#include "data/annotations/readers.hpp"
#include "data/labels.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

metrics::Box boxOfLine(const std::vector<double>& numbers) {
  constexpr double kBeyond = 0.5;
  if (numbers.size() < 5 || !isClass(numbers[0])) fail("it is not a class and four numbers");
  const bool isOutline = numbers.size() > 5 && numbers.size() % 2 == 1;
  const auto places = std::span(numbers).subspan(1, isOutline ? numbers.size() - 1 : 4);
  if (std::ranges::min(places) < -kBeyond || std::ranges::max(places) > 1 + kBeyond)
    fail("its numbers must be shares of the image from 0 to 1, and not pixels");
  const auto kind = static_cast<int64_t>(numbers[0]);
  const double x = places[0];
  const double y = places[1];
  if (!isOutline)
    return {x - places[2] / 2, y - places[3] / 2, x + places[2] / 2, y + places[3] / 2, kind};
  metrics::Box box{x, y, x, y, kind};
  for (size_t i = 2; i < places.size(); i += 2) {
    box = {std::min(box.left, places[i]), std::min(box.top, places[i + 1]),
           std::max(box.right, places[i]), std::max(box.bottom, places[i + 1]), kind};
  }
  return box;
}

}  // namespace

metrics::BoxList readYoloBoxes(const std::string& text) {
  metrics::BoxList boxes;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    withContext([&] { return fmt::format("line {}", number); },
                [&] {
                  std::istringstream words(line);
                  std::vector<double> numbers;
                  for (std::string word; words >> word;) numbers.push_back(coordinateIn(word));
                  if (!numbers.empty()) boxes.push_back(boxOfLine(numbers));
                });
  }
  return boxes;
}

}  // namespace ceras::data
