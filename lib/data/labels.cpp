#include "data/labels.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "formats/npy.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

bool isClass(double number) {
  return number >= 0 && number < 0x1p31 && number == std::floor(number);
}

std::string_view trimmed(std::string_view text, std::string_view junk = " \t\r\"") {
  text.remove_prefix(std::min(text.find_first_not_of(junk), text.size()));
  return text.substr(0, text.find_last_not_of(junk) + 1);
}

struct LabelLine {
  /// Empty if the line has only a class.
  std::string image;
  int64_t label;
};

/// The first line may be the heading of a table.
std::vector<LabelLine> labelLines(const std::string& text) {
  std::vector<LabelLine> lines;
  std::istringstream stream(text);
  size_t number = 0;
  for (std::string whole; std::getline(stream, whole);) {
    ++number;
    const std::string_view line = trimmed(whole);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t start = line.find_last_of(" \t,;") + 1;
    const std::string_view word = trimmed(line.substr(start));
    double label = -1;
    const bool numeric = std::from_chars(word.begin(), word.end(), label).ptr == word.end();
    if (!numeric && number == 1) continue;
    if (!numeric || !isClass(label))
      fail("line {} ends in '{}', and not in the number of a class", number, word);
    std::string image(trimmed(line.substr(0, start), " \t,;\""));
    std::replace(image.begin(), image.end(), '\\', '/');
    lines.push_back({std::move(image), static_cast<int64_t>(label)});
  }
  return lines;
}

/// A line may name an image by its path, or by a file name that no other line has.
Ints labelsByName(const std::vector<LabelLine>& lines, const std::vector<std::string>& images) {
  constexpr int64_t kAmbiguous = -1;
  std::map<std::string, int64_t> byName;
  for (const auto& [image, label] : lines) {
    for (const std::string& key : {image, "/" + fileName(image)}) {
      if (byName.emplace(key, label).first->second != label) byName[key] = kAmbiguous;
    }
  }
  Ints labels;
  for (const std::string& image : images) {
    auto found = byName.find(image);
    if (found == byName.end()) found = byName.find("/" + fileName(image));
    if (found == byName.end()) fail("it has no line for '{}'", image);
    if (found->second == kAmbiguous) fail("it has different classes for '{}'", image);
    labels.push_back(found->second);
  }
  return labels;
}

}  // namespace

Ints labelsIn(const Tensor& array) {
  const std::vector<double> numbers = array.values<double>();
  const int64_t width = array.rank() == 2 ? array.shape()[1] : 1;
  Ints labels;
  for (auto row = numbers.begin(); row != numbers.end(); row += width) {
    const auto one = std::find(row, row + width, 1);
    const bool valid = width == 1
                           ? isClass(*row)
                           : one != row + width && std::count(row, row + width, 0) == width - 1;
    if (!valid || array.rank() > 2) fail("entry {} is not a class", labels.size() + 1);
    labels.push_back(width == 1 ? static_cast<int64_t>(*row) : one - row);
  }
  return labels;
}

Ints readLabels(const std::string& path, const std::vector<std::string>& images) {
  const auto file = InputFile::open(path);
  if (file->text().starts_with("\x93NUMPY") || file->text().starts_with("PK\x03\x04")) {
    const StoredArrays arrays = readArrays(file);
    if (arrays.size() != 1) fail("it has {}, and must have one", counted(arrays.size(), "array"));
    return labelsIn(arrays.begin()->second.all);
  }
  const std::vector<LabelLine> lines = labelLines(utf8Of(file->text()));
  if (!images.empty() && !lines.empty() && !lines[0].image.empty())
    return labelsByName(lines, images);
  Ints labels;
  for (const LabelLine& line : lines) labels.push_back(line.label);
  return labels;
}

Ints labelsBySubFolder(const ImageFolder& folder) {
  const std::vector<std::string>& classes = folder.classes;
  Ints labels;
  for (const std::string& image : folder.images) {
    const size_t slash = image.find('/');
    if (slash == std::string::npos || classes.size() < 2) return {};
    labels.push_back(std::lower_bound(classes.begin(), classes.end(), image.substr(0, slash)) -
                     classes.begin());
  }
  return labels;
}

}  // namespace ceras::data
