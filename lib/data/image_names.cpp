#include "data/image_names.hpp"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "support/text.hpp"

namespace ceras::data {
namespace {

using RowsByPath = std::unordered_map<std::string, std::vector<size_t>>;

/// Without what people, spreadsheets and converters change in a name: its case, its extension and
/// the zeros before a number.
std::string loosely(std::string path) {
  if (isNamedLikeImage(path)) path.erase(path.rfind('.'));
  const size_t name = path.rfind('/') + 1;
  if (path.find_first_not_of("0123456789", name) == std::string::npos)
    path.erase(name, std::min(path.find_first_not_of('0', name), path.size() - 1) - name);
  return lowered(path);
}

/// "a/b/c", "b/c" and "c", but no more than a few.
std::vector<std::string> endsOf(const std::string& path) {
  constexpr size_t kDeepest = 16;
  std::vector<std::string> ends{path};
  for (size_t slash = path.size(); slash > 0 && ends.size() < kDeepest;) {
    slash = path.rfind('/', slash - 1);
    if (slash == std::string::npos) break;
    ends.insert(ends.begin() + 1, path.substr(slash + 1));
  }
  return ends;
}

}  // namespace

ImageRows findImages(const ImageFolder& folder, const Table& table, size_t column) {
  RowsByPath exact;
  RowsByPath loose;
  for (size_t row = 0; row < table.size(); ++row) {
    std::string path(table[row][column]);
    if (path.empty()) continue;
    std::replace(path.begin(), path.end(), '\\', '/');
    for (const std::string& end : endsOf(path)) exact[end].push_back(row);
    for (const std::string& end : endsOf(loosely(path))) loose[end].push_back(row);
  }
  ImageRows result;
  const std::filesystem::path root = std::filesystem::absolute(folder.root);
  for (const std::string& image : folder.images) {
    std::vector<size_t>& rows = result.rows.emplace_back();
    const auto look = [&](const RowsByPath& index, const std::string& path) {
      for (const std::string& end : endsOf(path)) {
        if (rows.empty() && index.contains(end)) rows = index.at(end);
      }
      return rows.empty() ? 0 : 1;
    };
    const std::string path = (root / image).lexically_normal();
    result.exact += look(exact, path);
    result.found += look(loose, loosely(path));
  }
  return result;
}

}  // namespace ceras::data
