#include "support/json.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <sstream>
#include <unordered_set>

#include "support/json_tree.hpp"
#include "support/saved_text.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

/// Builds a tree in time that grows with the text, which nlohmann's parser does not do for ordered
/// objects. It refuses repeated keys and deep nesting.
class TreeBuilder final : public JsonTree::json_sax_t {
 public:
  explicit TreeBuilder(std::string text)
      : numbers_(standardizeJson(text)), stream_(std::move(text)) {}

  std::optional<JsonTree> build() {
    if (!JsonTree::sax_parse(stream_, this)) return std::nullopt;
    return std::move(open_[0].tree[0]);
  }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool string(std::string& text) override {
    return isNumber(text) ? add(numbers_[position()]) : add(text);
  }
  bool start_object(size_t /*count*/) override { return open(JsonTree::object()); }
  bool start_array(size_t /*count*/) override { return open(JsonTree::array()); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    JsonTree tree = std::move(open_.back().tree);
    open_.pop_back();
    return add(std::move(tree));
  }
  bool key(std::string& name) override {
    if (isNumber(name)) return refuse("a key must be in quotes");
    open_.back().key = name;
    if (!open_.back().keys.insert(name).second)
      return refuse(fmt::format("the key '{}' is given twice", name));
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const JsonTree::exception& error) override {
    if (!isUtf8(stream_.view())) return refuse("this is not UTF-8; save the file as UTF-8");
    // It begins with the library's name for the error, and a position in bytes.
    const std::string message = error.what();
    const size_t start = std::min(message.find("syntax error"), message.find("number overflow"));
    return refuse(message.substr(start == std::string::npos ? 0 : start));
  }

  std::string objection;
  /// Of the last byte that was read.
  size_t offset = 0;

 private:
  struct Level {
    JsonTree tree = JsonTree::array();
    std::unordered_set<std::string> keys;
    std::string key;
  };

  size_t position() const { return stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in); }
  bool isNumber(const std::string& text) const {
    return text.empty() && numbers_.contains(position());
  }

  bool add(JsonTree value) {
    Level& level = open_.back();
    level.tree.is_object() ? addKey(level.tree, std::move(level.key), std::move(value))
                           : level.tree.push_back(std::move(value));
    return true;
  }
  bool open(JsonTree tree) {
    constexpr size_t kDeepest = 256;  // Readers recurse, so this bounds their stack.
    open_.push_back({std::move(tree)});
    return open_.size() <= kDeepest + 1 ||
           refuse(fmt::format("lists and objects nest more than {} deep", kDeepest));
  }
  bool refuse(std::string why) {
    objection = std::move(why);
    offset = std::max<size_t>(position(), 1) - 1;
    return false;
  }

  std::map<size_t, double> numbers_;
  std::istringstream stream_;
  std::deque<Level> open_{1};
};

std::string linesOf(std::string_view bytes) {
  std::string text = utf8Of(bytes);
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  return text;
}

std::string positionIn(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return fmt::format("line {}, column {}", std::count(before.begin(), before.end(), '\n') + 1,
                     characterCount(before.substr(before.rfind('\n') + 1)) + 1);
}

}  // namespace

bool looksLikeJson(std::string_view bytes) {
  const std::string start = utf8Of(bytes.substr(0, 4096));
  const size_t first = start.find_first_not_of(" \t\r\n");
  return first != std::string::npos &&
         std::string_view("{[/").find(start[first]) != std::string::npos;
}

Json Json::parse(std::string_view bytes) {
  TreeBuilder builder(linesOf(bytes));
  std::optional<JsonTree> tree = builder.build();
  if (!tree) fail("{}: {}", positionIn(linesOf(bytes), builder.offset), builder.objection);
  return Json(std::make_shared<const JsonTree>(*std::move(tree)));
}

bool Json::isNull() const { return value_->is_null(); }
bool Json::isString() const { return value_->is_string(); }
bool Json::isArray() const { return value_->is_array(); }
bool Json::isObject() const { return value_->is_object(); }

void Json::failExpecting(std::string_view expected) const {
  fail("{}expected {}, but found {}", key_.empty() ? "" : fmt::format("'{}': ", key_), expected,
       isString()   ? "the text " + jsonLine(text().substr(0, 60))
       : isArray()  ? "a list"
       : isObject() ? "an object"
                    : jsonLine(*value_));
}

int64_t Json::integer() const {
  if (value_->is_boolean()) return value_->get<bool>() ? 1 : 0;
  if (value_->is_number_unsigned() ? value_->get<uint64_t>() <= INT64_MAX
                                   : value_->is_number_integer())
    return value_->get<int64_t>();
  if (!value_->is_number_float() || std::trunc(real()) != real() || real() >= 0x1p63 ||
      real() < -0x1p63)
    failExpecting("a 64-bit integer");
  return static_cast<int64_t>(real());
}

uint64_t Json::unsignedInteger() const {
  if (value_->is_number_unsigned()) return value_->get<uint64_t>();
  if (integer() < 0) failExpecting("an unsigned integer");
  return integer();
}

double Json::real() const {
  if (value_->is_number()) return value_->get<double>();
  const std::string word = isString() ? lowered(text()) : "";
  if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (word == "inf" || word == "infinity") return std::numeric_limits<double>::infinity();
  if (word == "-inf" || word == "-infinity") return -std::numeric_limits<double>::infinity();
  failExpecting("a number");
}

std::string Json::text() const {
  if (isString()) return value_->get<std::string>();
  if (!isObject() || object().size() != 1 || !find("base64")) failExpecting("text in quotes");
  return fromBase64(at("base64").text());
}

Json::Array Json::array() const {
  if (!isArray()) failExpecting("a list");
  Array items;
  for (const JsonTree& item : *value_) items.push_back(part(&item, key_));
  return items;
}

Json::Object Json::object() const {
  if (!isObject()) failExpecting("an object");
  Object members;
  for (auto at = value_->begin(); at != value_->end(); ++at)
    members.push_back({at.key(), part(&*at, at.key())});
  return members;
}

std::optional<Json> Json::find(std::string_view key) const {
  if (!isObject()) failExpecting("an object");
  const auto at = value_->find(key);
  return at == value_->end() ? std::nullopt : std::optional(part(&*at, at.key()));
}

Json Json::at(std::string_view key) const {
  std::optional<Json> value = find(key);
  if (!value) fail("the key '{}' is missing", key);
  return *std::move(value);
}

void Json::allowKeys(const std::vector<std::string>& keys) const {
  for (const Member& member : object()) {
    if (std::find(keys.begin(), keys.end(), member.key) != keys.end()) continue;
    const std::string hint = suggestion(member.key, keys);
    fail("unknown key '{}'{}", member.key,
         hint.empty() ? "; the keys are " + join(keys, ", ") : hint);
  }
}

}  // namespace ceras
