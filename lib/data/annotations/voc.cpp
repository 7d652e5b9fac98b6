#include <algorithm>
#include <memory>

#include "data/annotations/readers.hpp"
#include "support/glib.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

/// The text of each element, by its path below the root, or below an object.
struct VocFields {
  using Texts = std::map<std::string, std::string>;

  static void open(GMarkupParseContext* /*parser*/, const gchar* name, const gchar** /*keys*/,
                   const gchar** /*values*/, gpointer self, GError** /*error*/) {
    auto& fields = *static_cast<VocFields*>(self);
    fields.path.emplace_back(name);
    if (fields.path.size() == 2 && fields.path[1] == "object") fields.objects.emplace_back();
  }
  static void close(GMarkupParseContext* /*parser*/, const gchar* /*name*/, gpointer self,
                    GError** /*error*/) {
    static_cast<VocFields*>(self)->path.pop_back();
  }
  static void write(GMarkupParseContext* /*parser*/, const gchar* text, gsize size, gpointer self,
                    GError** /*error*/) {
    auto& fields = *static_cast<VocFields*>(self);
    const std::vector<std::string>& path = fields.path;
    if (path.size() < 3 || path.size() > 4) return;
    std::string words(text, size);
    const bool isOfObject = path[1] == "object";
    (isOfObject ? fields.objects.back() : fields.others)[join(
        std::vector(path.begin() + (isOfObject ? 2 : 1), path.end()), "/")] +=
        g_strstrip(words.data());
  }

  std::vector<std::string> path;
  std::vector<Texts> objects;
  Texts others;
};

VocFields fieldsIn(const std::string& text) {
  const GMarkupParser callbacks{VocFields::open, VocFields::close, VocFields::write};
  VocFields fields;
  const std::unique_ptr<GMarkupParseContext, void (*)(GMarkupParseContext*)> parser(
      g_markup_parse_context_new(&callbacks, G_MARKUP_TREAT_CDATA_AS_TEXT, &fields, nullptr),
      g_markup_parse_context_free);
  GError* error = nullptr;
  if (g_markup_parse_context_parse(parser.get(), text.data(), std::ssize(text), &error) != 0)
    g_markup_parse_context_end_parse(parser.get(), &error);
  const std::unique_ptr<GError, void (*)(GError*)> failure(error, g_error_free);
  if (failure) fail("it is not XML: {}", failure->message);
  return fields;
}

}  // namespace

Annotations::Image readVocBoxes(const std::string& text, std::vector<std::string>& names) {
  VocFields fields = fieldsIn(text);
  const auto sideOf = [&](const char* key) {
    return fields.others[key].empty() ? 0 : coordinateIn(fields.others[key]);
  };
  Annotations::Image image{.isInPixels = sideOf("size/width") <= 0 || sideOf("size/height") <= 0};
  const double width = image.isInPixels ? 1 : sideOf("size/width");
  const double height = image.isInPixels ? 1 : sideOf("size/height");
  for (VocFields::Texts& object : fields.objects) {
    const auto at = [&](const std::string& key) -> const std::string& {
      if (object[key].empty()) fail("object {} has no {}", image.boxes.size() + 1, key);
      return object[key];
    };
    const auto kind = std::ranges::find(names, at("name")) - names.begin();
    if (kind == std::ssize(names)) names.push_back(at("name"));
    image.boxes.push_back(
        {coordinateIn(at("bndbox/xmin")) / width, coordinateIn(at("bndbox/ymin")) / height,
         coordinateIn(at("bndbox/xmax")) / width, coordinateIn(at("bndbox/ymax")) / height, kind, 1,
         object["difficult"] == "1" ? metrics::Box::Difficult : metrics::Box::Plain});
  }
  return image;
}

}  // namespace ceras::data
