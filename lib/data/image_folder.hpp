// A folder of images as people keep it.
#pragma once

#include <string>
#include <vector>

namespace ceras::data {

struct ImageFolder {
  /// Looks into sub-folders, knows images by their content, and passes over hidden and other files.
  /// Throws Error if no image is left.
  static ImageFolder list(const std::string& path);

  std::string pathOf(size_t image) const;

  std::string root;
  /// Relative to the root, in the order of their names.
  std::vector<std::string> images;
  /// The sub-folders of the root, in the same order.
  std::vector<std::string> classes;
  /// Images in formats that are not read.
  std::vector<std::string> skipped;
};

bool isNamedLikeImage(const std::string& name);

}  // namespace ceras::data
