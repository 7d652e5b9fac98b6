// The true boxes or masks of a folder's images, as labelling tools save them.
#pragma once

#include "data/image_folder.hpp"
#include "metrics/boxes.hpp"
#include "metrics/masks.hpp"

namespace ceras::data {

struct Annotations {
  struct Image {
    /// In shares of the image, or else in its pixels.
    metrics::BoxList boxes;
    bool isInPixels = false;
    std::string maskPath;
  };

  /// None, or one for each image.
  std::vector<Image> images;
  /// If the order of their names or ids numbers the classes: how many there are.
  size_t names = 0;
  std::vector<std::string> files;
};

/// `path` is COCO's JSON, or a folder of VOC's XML or of YOLO's text files. If it is empty, those
/// text files are looked for where YOLO keeps them. `classNames` are the model's, if it has any.
/// Errors name the file.
Annotations readBoxes(const std::string& path, const ImageFolder& folder,
                      const std::vector<std::string>& classNames);

/// `path` is a folder of PNG files.
Annotations listMasks(const std::string& path, const ImageFolder& folder);
metrics::Mask readMask(const std::string& path);

}  // namespace ceras::data
