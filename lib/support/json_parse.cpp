#include <algorithm>
#include <unordered_set>

#include <nlohmann/json.hpp>

#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

constexpr size_t kDeepestJson = 256;

void appendUtf8(std::string& text, uint32_t point) {
  const unsigned trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const uint32_t lead = trailing == 0 ? 0 : 0xFF80U >> trailing;
  text += static_cast<char>(lead | point >> (6 * trailing));
  for (unsigned i = trailing; i-- > 0;)
    text += static_cast<char>(0x80U | ((point >> (6 * i)) & 63U));
}

std::string positionIn(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto startsCharacter = [](char c) { return (static_cast<uint8_t>(c) & 0xC0U) != 0x80; };
  return fmt::format("line {}, column {}", std::count(before.begin(), before.end(), '\n') + 1,
                     std::count_if(line.begin(), line.end(), startsCharacter) + 1);
}

/// Blanks comments and trailing commas in place, so that positions stay right, and quotes the
/// words that Python writes for non-finite numbers.
std::string toStrictJson(std::string_view text) {
  std::string strict;
  strict.reserve(text.size());
  size_t comma = std::string::npos;  // One that only blanks have followed.
  char last = '[';
  while (!text.empty()) {
    size_t length = 1;
    const char c = text[0];
    if (text.starts_with("//") || text.starts_with("/*")) {
      const size_t end = text[1] == '/' ? text.find_first_of("\r\n") : text.find("*/", 2);
      if (text[1] == '*' && end == std::string::npos)
        fail("{}: a comment is never closed", positionIn(strict, strict.size()));
      length = std::min(text[1] == '*' ? end + 2 : end, text.size());
      for (const char hidden : text.substr(0, length)) strict += hidden == '\n' ? '\n' : ' ';
      text.remove_prefix(length);
      continue;
    }
    if (c == '"') {
      while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
      length = std::min(length + 1, text.size());
    }
    if ((c == ']' || c == '}') && comma != std::string::npos) strict[comma] = ' ';
    if (c != ' ' && c != '\n' && c != '\r' && c != '\t') {
      comma = c == ',' && last != '[' && last != '{' ? strict.size() : std::string::npos;
      last = c;
    }
    std::string_view quote;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!text.starts_with(word)) continue;
      length = word.size();
      quote = "\"";
    }
    strict.append(quote).append(text.substr(0, length)).append(quote);
    text.remove_prefix(length);
  }
  return strict;
}

}  // namespace

/// Builds a Json from the parser's events.
class JsonBuilder : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit JsonBuilder(std::string_view text) : text_(text) {}

  Json take() { return std::move(root_); }

  bool null() override { return put(std::monostate()); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(int64_t value) override { return put(value); }
  bool number_unsigned(uint64_t value) override {
    return value <= INT64_MAX ? put(static_cast<int64_t>(value)) : put(value);
  }
  bool number_float(double value, const std::string& /*spelling*/) override { return put(value); }
  bool string(std::string& value) override {
    return put(std::make_unique<std::string>(std::move(value)));
  }
  bool binary(binary_t& /*value*/) override { return false; }

  bool start_array(size_t /*size*/) override {
    auto array = std::make_unique<Json::Array>();
    return open({array.get(), nullptr}, std::move(array));
  }
  bool start_object(size_t /*size*/) override {
    auto object = std::make_unique<Json::Object>();
    return open({nullptr, object.get()}, std::move(object));
  }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool key(std::string& name) override {
    if (!open_.back().keys.insert(name).second) fail("the key '{}' is given twice{}", name, path());
    open_.back().object->push_back({std::move(name), {}});
    return true;
  }

  bool parse_error(size_t end, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    std::string cause = error.what();
    for (const std::string_view preamble : {"] ", " - "}) {
      if (const size_t at = cause.find(preamble); at != std::string::npos)
        cause.erase(0, at + preamble.size());
    }
    cause = cause.substr(0, cause.find("; last read"));
    if (cause.find("UTF-8") != std::string::npos) cause += "; save the file as UTF-8";
    fail("{}: {}", positionIn(text_, std::max<size_t>(end, 1) - 1), cause);
  }

 private:
  struct Container {
    Json::Array* array;
    Json::Object* object;
    std::unordered_set<std::string> keys;
  };

  template <class T>
  bool put(T value) {
    Json& slot = open_.empty()        ? root_
                 : open_.back().array ? open_.back().array->emplace_back()
                                      : open_.back().object->back().value;
    slot.value_ = std::move(value);
    return true;
  }

  template <class T>
  bool open(Container container, std::unique_ptr<T>&& value) {
    if (open_.size() == kDeepestJson)
      fail("lists and objects nest more than {} deep", kDeepestJson);
    put(std::move(value));
    open_.push_back(std::move(container));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::string path() const {
    std::string text;
    for (size_t i = 0; i + 1 < open_.size(); ++i) {
      text += open_[i].array ? fmt::format("[{}]", open_[i].array->size() - 1)
                             : (i == 0 ? "" : ".") + open_[i].object->back().key;
    }
    return text.empty() ? text : " in " + text;
  }

  std::string_view text_;
  Json root_;
  std::vector<Container> open_;
};

Json Json::parse(std::string_view bytes) {
  const std::string strict = toStrictJson(utf8Of(bytes));
  JsonBuilder builder(strict);
  nlohmann::json::sax_parse(strict, &builder);
  return builder.take();
}

/// JSON begins with an ASCII character, so a zero byte beside it gives away UTF-16 with no mark.
std::string utf8Of(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  const bool marked = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  if (!marked && (bytes.size() < 2 || (bytes[0] != 0 && bytes[1] != 0))) return std::string(bytes);
  const size_t high = bytes[0] == 0 || bytes[0] == '\xFE' ? 0 : 1;
  const auto unitAt = [&](size_t at) -> uint32_t {
    return static_cast<uint8_t>(bytes[at + high]) * 256U +
           static_cast<uint8_t>(bytes[at + 1 - high]);
  };
  std::string text;
  for (size_t at = marked ? 2 : 0; at + 1 < bytes.size(); at += 2) {
    uint32_t point = unitAt(at);
    if (point >> 10U == 0x36 && at + 3 < bytes.size() && unitAt(at + 2) >> 10U == 0x37) {
      at += 2;
      point = 0x10000 + ((point & 0x3FFU) << 10U) + (unitAt(at) & 0x3FFU);
    }
    appendUtf8(text, point);
  }
  return text;
}

bool looksLikeJson(std::string_view bytes) {
  const std::string start = utf8Of(bytes.substr(0, 4096));
  const size_t first = start.find_first_not_of(" \t\r\n");
  return first != std::string::npos &&
         std::string_view("{[/").find(start[first]) != std::string::npos;
}

}  // namespace ceras
