#include "data/labels.hpp"

#include <algorithm>

#include "data/label_table.hpp"
#include "formats/npy.hpp"
#include "support/saved_text.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

Labels labelsInFile(const std::string& path, size_t samples, const ImageFolder* folder) {
  const auto file = InputFile::open(path);
  const std::string extension = extensionOf(path);
  if (extension == ".xlsx" || extension == ".xls" || extension == ".ods")
    fail("it is a spreadsheet; save it as CSV");
  if (!file->text().starts_with("\x93NUMPY") && !file->text().starts_with("PK\x03\x04"))
    return labelsInTable(utf8Of(file->text()), samples, folder);
  const StoredArrays arrays = readArrays(file);
  if (arrays.size() != 1) fail("it has {}, and must have one", counted(arrays.size(), "array"));
  return labelsIn(arrays.begin()->second.all);
}

}  // namespace

Labels labelsIn(const Tensor& array) {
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
  return {labels};
}

Labels readLabels(const std::string& path, size_t samples, const ImageFolder* folder) {
  Labels labels = labelsInFile(path, samples, folder);
  if (labels.classes.size() != samples)
    fail("it has {} for {}", counted(labels.classes.size(), "label"), counted(samples, "sample"));
  return labels;
}

Labels labelsBySubFolder(const ImageFolder& folder) {
  const std::vector<std::string>& classes = folder.classes;
  if (classes.size() < 2) return {};
  Labels labels{.names = classes.size()};
  for (const std::string& image : folder.images) {
    const size_t slash = image.find('/');
    if (slash == std::string::npos) fail("'{}' lies in none of the sub-folders", image);
    labels.classes.push_back(std::ranges::lower_bound(classes, image.substr(0, slash)) -
                             classes.begin());
  }
  return labels;
}

}  // namespace ceras::data
