#include "data/image_folder.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "data/image.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

namespace fs = std::filesystem;

/// What a file's name promises.
Content contentByName(const std::string& name) {
  static const std::set<std::string> readable{".jpg",  ".jpeg", ".jpe", ".jfif", ".png",
                                              ".webp", ".bmp",  ".ppm", ".pgm"};
  static const std::set<std::string> others{".avif", ".gif", ".heic", ".heif",
                                            ".jxl",  ".tif", ".tiff"};
  const std::string extension = extensionOf(name);
  return readable.contains(extension) ? Content::ReadableImage
         : others.contains(extension) ? Content::OtherImage
                                      : Content::Unknown;
}

/// The name counts only if the content is unknown, so that a damaged image is not passed over.
Content contentOfFile(const fs::path& path) {
  std::string head(kImageHeadBytes, '\0');
  std::error_code unknown;
  std::ifstream file;
  if (fs::is_regular_file(path, unknown)) file.open(path, std::ios::binary);
  head.resize(file.read(head.data(), std::ssize(head)).gcount());
  const Content content = contentOf(head);
  return content == Content::Unknown ? contentByName(path.filename()) : content;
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
    } else if (const Content content = contentOfFile(path / name); content != Content::Unknown) {
      (content == Content::ReadableImage ? folder.images : folder.skipped).push_back(prefix + name);
    }
  }
}

}  // namespace

bool isNamedLikeImage(const std::string& name) { return contentByName(name) != Content::Unknown; }

ImageFolder ImageFolder::list(const std::string& path) {
  ImageFolder folder{path};
  try {
    addFolder("", {}, folder);
  } catch (const fs::filesystem_error& error) {
    fail("cannot read '{}': {}", error.path1().string(), error.code().message());
  }
  if (folder.images.empty()) {
    fail("it holds no {} file{}", kImageFormats,
         folder.skipped.empty() ? "" : ", only others such as '" + folder.skipped[0] + "'");
  }
  return folder;
}

std::string ImageFolder::pathOf(size_t image) const { return fs::path(root) / images.at(image); }

}  // namespace ceras::data
