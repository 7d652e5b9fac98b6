// One function for each format of boxes.
#pragma once

#include <string_view>

#include "data/annotations/annotations.hpp"

namespace ceras::data {

/// Gives each of the `names`, which the boxes' classes index, the number that the model has for it,
/// or else its place in `order`.
void numberClasses(Annotations& annotations, const std::vector<std::string>& names,
                   const std::vector<int64_t>& order, const std::vector<std::string>& classNames);

/// For each image of the folder, the index of the path that shares most of its end, whatever their
/// extensions are; or -1. Throws Error if two are as good.
std::vector<int64_t> matchImages(const ImageFolder& folder, const std::vector<std::string>& paths);

/// Throws Error unless the whole text is a finite number.
double coordinateIn(std::string_view text);

metrics::BoxList readYoloBoxes(const std::string& text);
/// The classes index `names`, which gains those that are new.
Annotations::Image readVocBoxes(const std::string& text, std::vector<std::string>& names);
Annotations readCocoBoxes(const std::string& text, const ImageFolder& folder,
                          const std::vector<std::string>& classNames);

}  // namespace ceras::data
