#include "sorting.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace ceras::studio {
namespace {

/// "rules", "operators", "units", or nothing.
std::string_view listedIn(const StoredFile& file) {
  constexpr size_t kLargestList = size_t{4} << 20U;
  const auto contents = InputFile::open(file.path);
  if (contents->text().size() > kLargestList || !looksLikeJson(contents->text())) return {};
  const Json root =
      withContext([&] { return file.name; }, [&] { return Json::parse(contents->text()); });
  if (!root.isObject() || root.find("layers")) return {};
  for (const std::string_view key : {"rules", "operators", "units"}) {
    if (root.find(key)) return key;
  }
  return {};
}

bool isNamedLikeModel(const StoredFile& file) {
  const std::string extension = extensionOf(file.name);
  return extension == ".json" || extension == ".onnx" || extension == ".keras" ||
         extension == ".h5" || extension == ".tflite";
}

}  // namespace

void addOrReplace(std::vector<StoredFile>& files, const StoredFile& file) {
  const auto twin = std::find_if(files.begin(), files.end(),
                                 [&](const StoredFile& other) { return other.name == file.name; });
  (twin == files.end() ? files.emplace_back() : *twin) = file;
}

void addSorted(Sources& sources, const std::vector<StoredFile>& files) {
  std::vector<StoredFile> rest;
  for (const StoredFile& file : files) {
    if (extensionOf(file.name) == ".wgsl") continue;  // An operator file finds it by its name.
    const std::string_view kind = listedIn(file);
    if (kind == "units") {
      sources.target = file;
    } else {
      addOrReplace(kind == "rules"       ? sources.rules
                   : kind == "operators" ? sources.operators
                                         : rest,
                   file);
    }
  }
  // Weights lie beside their model, which refers to them by name.
  std::stable_partition(rest.begin(), rest.end(), isNamedLikeModel);
  if (rest.size() > 1 && isNamedLikeModel(rest[1]))
    fail("open one model at a time, not both '{}' and '{}'", rest[0].name, rest[1].name);
  if (!rest.empty()) sources.model = rest[0];
}

}  // namespace ceras::studio
