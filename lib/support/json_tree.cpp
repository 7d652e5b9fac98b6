#include "support/json_tree.hpp"

#include <algorithm>
#include <cmath>

#include "support/text.hpp"

namespace ceras {
namespace {

/// nlohmann's own layouts are all on one line, or one line for each weight.
class Layout {
 public:
  explicit Layout(IsTall isTall) : isTall_(std::move(isTall)) {}

  void write(const JsonTree& value, bool tall) {
    if (value.is_number_float()) return writeReal(value);
    if (value.is_string() && !isUtf8(value.get_ref<const std::string&>()))
      return write({{"base64", toBase64(value.get_ref<const std::string&>())}}, false);
    if (!value.is_structured() || value.empty()) return void(text += value.dump());
    text += value.is_object() ? '{' : '[';
    depth_ += tall ? 1 : 0;
    for (auto at = value.begin(); at != value.end(); ++at) {
      if (at != value.begin()) text += tall ? "," : ", ";
      if (tall) newLine();
      const std::string_view key = value.is_object() ? at.key() : std::string_view();
      if (!isUtf8(key)) fail("the name '{}' is not UTF-8, so it cannot be a key in JSON", key);
      if (value.is_object()) text += JsonTree(key).dump() + ": ";
      write(*at, isTall_ && at->is_structured() && isTall_(value, key, *at));
    }
    depth_ -= tall ? 1 : 0;
    if (tall) newLine();
    text += value.is_object() ? '}' : ']';
  }

  std::string text;

 private:
  void newLine() { text.append("\n").append(2 * depth_, ' '); }

  /// A whole number has no ".0", except for -0, which parsers would read as the integer 0.
  void writeReal(double number) {
    if (!std::isfinite(number))
      return write(std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf", false);
    text += number == 0 && std::signbit(number) ? "-0.0" : fmt::format("{}", number);
  }

  IsTall isTall_;
  size_t depth_ = 0;
};

bool holdsRecords(const JsonTree& value) {
  return value.is_object() ? std::any_of(value.begin(), value.end(), holdsRecords)
                           : value.is_array() && !value.empty() && value[0].is_object();
}

}  // namespace

void addKey(JsonTree& object, std::string key, JsonTree value) {
  if (object.is_null()) object = JsonTree::object();
  auto& members = object.get_ref<JsonTree::object_t&>();
  if (members.size() == members.capacity()) {  // By itself, the vector would copy each subtree.
    JsonTree::object_t wider;
    wider.reserve(2 * members.size() + 2);
    for (auto& [own, tree] : members) wider.emplace_back(own, std::move(tree));
    members.swap(wider);
  }
  members.emplace_back(std::move(key), std::move(value));
}

void addIfAny(JsonTree& object, JsonTree members) {
  for (const auto& member : members.items()) {
    JsonTree& value = member.value();
    if (!(value.is_string() ? value.get_ref<const std::string&>().empty() : value.empty()))
      addKey(object, member.key(), std::move(value));
  }
}

double shortest(float number) {
  // Readers parse a double first. Rounding twice can then land on the neighbouring float.
  const double wide = std::strtod(fmt::format("{}", number).c_str(), nullptr);
  return static_cast<float>(wide) == number ? wide : number;
}

JsonTree withDigits(int digits, std::optional<double> number) {
  if (!number || !std::isfinite(*number)) return nullptr;
  return std::strtod(fmt::format("{:.{}g}", *number, digits).c_str(), nullptr);
}

std::string jsonLine(const JsonTree& tree) {
  Layout layout(nullptr);
  layout.write(tree, false);
  return std::move(layout.text);
}

std::string jsonFile(const JsonTree& tree, IsTall isTall) {
  const auto byDefault = [&](const JsonTree& parent, std::string_view, const JsonTree& value) {
    return parent.is_object() && (&parent == &tree || holdsRecords(value));
  };
  Layout layout(isTall ? std::move(isTall) : byDefault);
  layout.write(tree, true);
  return std::move(layout.text += '\n');
}

}  // namespace ceras
