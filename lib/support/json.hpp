// JSON as people save it, and JSON laid out for people to read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ceras {

/// A handle to one of RapidJSON's values, which keeps its document alive. A getter throws
/// Error, saying what it found, unless the value is of its kind.
class Json {
 public:
  struct Member;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;

  /// Accepts a byte order mark, UTF-16, comments, trailing commas, NaN and Infinity. Refuses a
  /// repeated key. A syntax error names its line and column.
  static Json parse(std::string_view bytes);

  bool isNull() const;
  bool isString() const;
  bool isArray() const;
  bool isObject() const;

  /// Also takes 3.0, true and false.
  int64_t integer() const;
  uint64_t unsignedInteger() const;
  /// Also takes "nan", "inf" and "-inf".
  double real() const;
  /// Also takes {"base64": "..."}, which holds text that is not UTF-8.
  std::string text() const;
  Array array() const;
  /// In file order.
  Object object() const;

  std::optional<Json> find(std::string_view key) const;
  Json at(std::string_view key) const;
  /// Throws Error, with a suggestion, for any other key.
  void allowKeys(const std::vector<std::string>& keys) const;

 private:
  explicit Json(std::shared_ptr<const void> value, std::string_view key = {})
      : value_(std::move(value)), key_(key) {}
  Json part(const void* value, std::string_view key) const { return Json({value_, value}, key); }
  [[noreturn]] void failExpecting(std::string_view expected) const;

  std::shared_ptr<const void> value_;
  /// That of the value or of its list, for errors.
  std::string_view key_;
};

struct Json::Member {
  std::string key;
  Json value;
};

/// Whether the bytes begin as a JSON object or list would, in any encoding that parse() takes.
bool looksLikeJson(std::string_view bytes);

/// A JSON file's text, without a byte order mark and not in UTF-16.
std::string utf8Of(std::string_view bytes);

std::string jsonText(std::string_view text);
/// The shortest spelling that reads back to the same bits.
std::string jsonNumber(double number);
std::string jsonNumber(float number);
/// `items` are JSON already. They go on one line, or with `tall` each on its own.
std::string jsonList(const std::vector<std::string>& items, bool tall = false);

template <class Items, class Spell>
std::string jsonList(const Items& items, const Spell& spell, bool tall = false) {
  std::vector<std::string> spelled;
  spelled.reserve(std::size(items));
  for (const auto& item : items) spelled.push_back(spell(item));
  return jsonList(spelled, tall);
}

class JsonObject {
 public:
  /// `value` is JSON already.
  JsonObject& add(std::string_view key, std::string_view value);
  JsonObject& addText(std::string_view key, std::string_view text) {
    return add(key, jsonText(text));
  }
  JsonObject& addTextIfAny(std::string_view key, std::string_view text) {
    return text.empty() ? *this : addText(key, text);
  }
  JsonObject& append(const JsonObject& other) {
    members_.insert(members_.end(), other.members_.begin(), other.members_.end());
    return *this;
  }
  bool empty() const { return members_.empty(); }
  std::string str(bool tall = false) const;

 private:
  std::vector<std::string> members_;
};

}  // namespace ceras
