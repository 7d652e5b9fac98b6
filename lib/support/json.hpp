// Reading JSON as people save it, with errors that say what is wrong and where.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace ceras {

using JsonTree = nlohmann::ordered_json;

/// A handle to a value of a tree, which keeps its document alive. A getter throws
/// Error, saying what it found, unless the value is of its kind.
class Json {
 public:
  struct Member;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;

  /// Accepts a byte order mark, UTF-16, comments, trailing commas, NaN and Infinity. Refuses a
  /// repeated key. A syntax error names its line and column.
  static Json parse(std::string_view bytes);

  const JsonTree& tree() const { return *value_; }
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
  explicit Json(std::shared_ptr<const JsonTree> value, std::string_view key = {})
      : value_(std::move(value)), key_(key) {}
  Json part(const JsonTree* value, std::string_view key) const {
    return Json({value_, value}, key);
  }
  [[noreturn]] void failExpecting(std::string_view expected) const;

  std::shared_ptr<const JsonTree> value_;
  /// That of the value or of its list, for errors.
  std::string_view key_;
};

struct Json::Member {
  std::string key;
  Json value;
};

/// Whether the bytes begin as a JSON object or list would, in any encoding that parse() takes.
bool looksLikeJson(std::string_view bytes);

}  // namespace ceras
