#include <numeric>
#include <set>

#include <nlohmann/json.hpp>

#include "data/annotations/readers.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

using CocoJson = nlohmann::json;

/// Their names by their ids. Roboflow adds one that only stands above the others.
std::map<CocoJson, std::string> categoriesIn(const CocoJson& file) {
  std::set<CocoJson> used;
  std::set<CocoJson> above;
  for (const CocoJson& label : file.at("annotations")) used.insert(label.at("category_id"));
  for (const CocoJson& category : file.at("categories")) {
    if (const CocoJson parent = category.value("supercategory", CocoJson());
        parent != category.at("name"))
      above.insert(parent);
  }
  std::map<CocoJson, std::string> names;
  for (const CocoJson& category : file.at("categories")) {
    const bool isRoot = category.value("supercategory", CocoJson()) == "none" &&
                        above.contains(category.at("name"));
    if (!isRoot || used.contains(category.at("id"))) names[category.at("id")] = category.at("name");
  }
  return names;
}

Annotations annotationsIn(const CocoJson& file, const ImageFolder& folder,
                          const std::vector<std::string>& classNames) {
  std::vector<std::string> names;
  std::map<CocoJson, int64_t> kinds;
  for (const auto& [id, name] : categoriesIn(file)) {
    kinds[id] = std::ssize(names);
    names.push_back(name);
  }
  const CocoJson& images = file.at("images");
  std::vector<std::string> paths;
  for (const CocoJson& image : images) paths.push_back(image.at("file_name"));
  struct Entry {
    size_t image;
    double width;
    double height;
  };
  std::map<CocoJson, Entry> entries;
  Annotations annotations;
  for (const int64_t match : matchImages(folder, paths)) {
    const size_t index = annotations.images.size();
    if (match < 0) fail("it does not list the image '{}'", folder.images[index]);
    const Entry entry{index, images[match].value("width", 0.0), images[match].value("height", 0.0)};
    const bool isInPixels = entry.width <= 0 || entry.height <= 0;
    annotations.images.push_back({.isInPixels = isInPixels});
    entries[images[match].at("id")] = isInPixels ? Entry{index, 1, 1} : entry;
  }
  for (const CocoJson& label : file.at("annotations")) {
    const auto entry = entries.find(label.at("image_id"));
    if (entry == entries.end()) continue;
    const auto [image, width, height] = entry->second;
    const auto [x, y, w, h] = label.at("bbox").get<std::array<double, 4>>();
    if (!kinds.contains(label.at("category_id")))
      fail("it has no category {}", label.at("category_id").dump());
    const CocoJson crowd = label.value("iscrowd", CocoJson());
    annotations.images[image].boxes.push_back(
        {x / width, y / height, (x + w) / width, (y + h) / height, kinds[label.at("category_id")],
         1, crowd == 1 || crowd == CocoJson(true) ? metrics::Box::Crowd : metrics::Box::Plain});
  }
  std::vector<int64_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  numberClasses(annotations, names, order, classNames);
  return annotations;
}

}  // namespace

Annotations readCocoBoxes(const std::string& text, const ImageFolder& folder,
                          const std::vector<std::string>& classNames) {
  try {
    return annotationsIn(CocoJson::parse(text), folder, classNames);
  } catch (const CocoJson::exception& error) {
    const std::string_view message = error.what();
    fail("a detector's labels are COCO's JSON, or a folder, and this is neither:{}",
         shortened(std::string(message.substr(message.find(']') + 1)), 200));
  }
}

}  // namespace ceras::data
