// Finds the images of a folder in a column of a table.
#pragma once

#include "data/image_folder.hpp"
#include "data/table.hpp"

namespace ceras::data {

struct ImageRows {
  /// For each image, the indices of the rows that share most of its path.
  std::vector<std::vector<size_t>> rows;
  /// How many images have a row, and how many of those with their extension.
  size_t found = 0;
  size_t exact = 0;
};

/// A cell may be a file's name, its stem, or any path that ends in one of those.
ImageRows findImages(const ImageFolder& folder, const Table& table, size_t column);

}  // namespace ceras::data
