#include "data/image_folder.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "support/files.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

namespace fs = std::filesystem;

bool isJpegOrPng(const std::string& name) {
  static const std::set<std::string> extensions{".jpg", ".jpeg", ".jpe", ".jfif", ".png"};
  return extensions.contains(extensionOf(name));
}

bool isOtherImage(const std::string& name) {
  static const std::set<std::string> extensions{".avif", ".bmp", ".gif",  ".heic", ".pgm",
                                                ".ppm",  ".tif", ".tiff", ".webp"};
  return extensions.contains(extensionOf(name));
}

/// `open` holds the folders on the way here, since a link may lead back to one.
void addFolder(const std::string& prefix, std::vector<fs::path> open, ImageFolder& folder) {
  const fs::path path = fs::path(folder.root) / prefix;
  if (std::count(open.begin(), open.end(), fs::canonical(path)) > 0) return;
  open.push_back(fs::canonical(path));
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(path))
    names.insert(entry.path().filename());
  for (const std::string& name : names) {
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (isFolder(path / name)) {
      if (prefix.empty()) folder.classes.push_back(name);
      addFolder(prefix + name + "/", open, folder);
    } else if (isJpegOrPng(name) || isOtherImage(name)) {
      (isJpegOrPng(name) ? folder.images : folder.skipped).push_back(prefix + name);
    }
  }
}

}  // namespace

ImageFolder ImageFolder::list(const std::string& path) {
  ImageFolder folder{path};
  try {
    addFolder("", {}, folder);
  } catch (const fs::filesystem_error& error) {
    fail("cannot read '{}': {}", error.path1().string(), error.code().message());
  }
  if (folder.images.empty()) {
    fail("it holds no JPEG or PNG file{}",
         folder.skipped.empty() ? "" : ", only others such as '" + folder.skipped[0] + "'");
  }
  return folder;
}

}  // namespace ceras::data
