// Finds each image's file of labels, and numbers the classes.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "data/annotations/readers.hpp"
#include "data/decoders/decoders.hpp"
#include "support/files.hpp"
#include "support/saved_text.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

namespace fs = std::filesystem;

/// Such as "c", "b/c" and "a/b/c" for "a\b\c.jpg".
std::vector<std::string> stemEndsOf(std::string path) {
  std::ranges::replace(path, '\\', '/');
  path = withExtension(path, "");
  std::vector<std::string> ends;
  for (size_t start = path.size(); start-- > 0;) {
    if (start == 0 || path[start - 1] == '/') ends.push_back(path.substr(start));
  }
  return ends;
}

/// The paths, with these at their start, of a folder's files that have this extension.
std::vector<std::string> filesIn(const std::string& folder, std::string_view extension) {
  std::vector<std::string> paths;
  try {
    for (fs::recursive_directory_iterator entry(folder); entry != fs::end(entry); ++entry) {
      const std::string name = entry->path().filename();
      if (name.starts_with('.') || name == "__MACOSX") {
        entry.disable_recursion_pending();
      } else if (extensionOf(name) == extension) {
        paths.push_back(entry->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    fail("cannot read '{}': {}", error.path1().string(), error.code().message());
  }
  std::ranges::sort(paths);
  return paths;
}

/// For each image its file, or an empty path. Nothing if none has one.
std::vector<std::string> filesFor(const ImageFolder& images, const std::string& folder,
                                  std::string_view extension) {
  const std::vector<std::string> paths = filesIn(folder, extension);
  std::vector<std::string> own;
  for (const int64_t index : matchImages(images, paths))
    own.push_back(index < 0 ? "" : paths[index]);
  return std::ranges::all_of(own, &std::string::empty) ? std::vector<std::string>() : own;
}

/// Beside each image, in ../labels, or where the last folder `images` of its path is `labels`.
std::vector<std::string> usualYoloFiles(const ImageFolder& images) {
  std::vector<std::string> own;
  for (size_t i = 0; i < images.images.size(); ++i) {
    const fs::path beside =
        fs::absolute(withExtension(images.pathOf(i), ".txt")).lexically_normal();
    std::string mirrored = beside;
    constexpr std::string_view kImages = "/images/";
    if (const size_t at = mirrored.rfind(kImages); at != std::string::npos)
      mirrored.replace(at, kImages.size(), "/labels/");
    const std::vector<std::string> places{
        beside, mirrored, beside.parent_path().parent_path() / "labels" / beside.filename()};
    const auto found = std::ranges::find_if(places, fileExists);
    own.push_back(found == places.end() ? "" : *found);
  }
  return std::ranges::all_of(own, &std::string::empty) ? std::vector<std::string>() : own;
}

template <class Read>
auto readText(const std::string& path, const Read& read) {
  const auto file = InputFile::open(path);
  return withContext([&] { return path; }, [&] { return read(utf8Of(file->text())); });
}

/// An image with no file shows no object.
Annotations readEach(const std::vector<std::string>& paths,
                     const std::function<Annotations::Image(const std::string&)>& read) {
  Annotations annotations;
  for (const std::string& path : paths) {
    annotations.images.push_back(path.empty() ? Annotations::Image() : readText(path, read));
    if (!path.empty()) annotations.files.push_back(path);
  }
  return annotations;
}

Annotations readVocFiles(const std::vector<std::string>& paths,
                         const std::vector<std::string>& classNames) {
  std::vector<std::string> names;
  Annotations annotations =
      readEach(paths, [&](const std::string& text) { return readVocBoxes(text, names); });
  std::vector<std::string> sorted = names;
  std::ranges::sort(sorted);
  const bool areNumbers = std::ranges::all_of(names, [](const std::string& name) {
    return name.size() < 9 && name.find_first_not_of("0123456789") == std::string::npos;
  });
  std::vector<int64_t> order;
  order.reserve(names.size());
  for (const std::string& name : names)
    order.push_back(areNumbers ? std::stoi(name)
                               : std::ranges::find(sorted, name) - sorted.begin());
  numberClasses(annotations, names, order, classNames);
  if (areNumbers) annotations.names = 0;
  return annotations;
}

}  // namespace

void numberClasses(Annotations& annotations, const std::vector<std::string>& names,
                   const std::vector<int64_t>& order, const std::vector<std::string>& classNames) {
  std::vector<int64_t> byName;
  byName.reserve(names.size());
  for (const std::string& name : names)
    byName.push_back(std::ranges::find(classNames, name) - classNames.begin());
  const bool isNamed = std::ranges::count(byName, std::ssize(classNames)) == 0;
  annotations.names = isNamed ? 0 : names.size();
  for (Annotations::Image& image : annotations.images) {
    for (metrics::Box& box : image.boxes) box.kind = (isNamed ? byName : order)[box.kind];
  }
}

std::vector<int64_t> matchImages(const ImageFolder& folder, const std::vector<std::string>& paths) {
  std::map<std::string, std::vector<int64_t>> byEnd;
  for (int64_t i = 0; i < std::ssize(paths); ++i) {
    for (const std::string& end : stemEndsOf(paths[i])) byEnd[end].push_back(i);
  }
  std::vector<int64_t> matches;
  std::map<int64_t, size_t> takers;
  for (size_t i = 0; i < folder.images.size(); ++i) {
    std::vector<int64_t> best{-1};
    for (const std::string& end : stemEndsOf(folder.pathOf(i))) {
      if (const auto found = byEnd.find(end); found != byEnd.end()) best = found->second;
    }
    if (best.size() > 1)
      fail("both '{}' and '{}' could be for '{}'", paths[best[0]], paths[best[1]],
           folder.images[i]);
    if (const auto [taker, isNew] = takers.emplace(best[0], i); !isNew && best[0] >= 0) {
      fail("'{}' could be for both '{}' and '{}'", paths[best[0]], folder.images[taker->second],
           folder.images[i]);
    }
    matches.push_back(best[0]);
  }
  return matches;
}

double coordinateIn(std::string_view text) {
  double number = NAN;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || !std::isfinite(number))
    fail("'{}' is not a number", shortened(std::string(text), 40));
  return number;
}

Annotations readBoxes(const std::string& path, const ImageFolder& folder,
                      const std::vector<std::string>& classNames) {
  const auto readYolo = [](const std::string& text) {
    return Annotations::Image{readYoloBoxes(text)};
  };
  if (path.empty()) return readEach(usualYoloFiles(folder), readYolo);
  if (!isFolder(path)) {
    Annotations annotations = readText(
        path, [&](const std::string& text) { return readCocoBoxes(text, folder, classNames); });
    annotations.files = {path};
    return annotations;
  }
  if (const auto paths = filesFor(folder, path, ".xml"); !paths.empty())
    return readVocFiles(paths, classNames);
  if (const auto paths = filesFor(folder, path, ".txt"); !paths.empty())
    return readEach(paths, readYolo);
  fail("{}: it has no .xml or .txt file that is named like an image, such as '{}'", path,
       folder.images[0]);
}

Annotations listMasks(const std::string& path, const ImageFolder& folder) {
  if (!isFolder(path)) fail("{}: a segmenter's labels are a folder of PNG masks", path);
  Annotations annotations{.files = filesFor(folder, path, ".png")};
  annotations.files.resize(folder.images.size());
  for (const std::string& file : annotations.files) {
    if (file.empty())
      fail("{}: it has no PNG file that is named like '{}'", path,
           folder.images[annotations.images.size()]);
    annotations.images.push_back({.maskPath = file});
  }
  return annotations;
}

metrics::Mask readMask(const std::string& path) {
  const auto file = InputFile::open(path);
  const Tensor numbers =
      withContext([&] { return path; }, [&] { return decodePngMask(file->text()); });
  metrics::Mask mask{numbers.shape()[0],
                     numbers.shape()[1],
                     {numbers.data<uint16_t>(), numbers.data<uint16_t>() + numbers.size()}};
  std::ranges::replace(mask.classes, uint16_t{UINT8_MAX}, metrics::Mask::kIgnored);
  return mask;
}

}  // namespace ceras::data
