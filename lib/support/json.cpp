#include "support/json.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <unordered_set>

#include <rapidjson/document.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>

#include "support/text.hpp"

namespace ceras {
namespace {

namespace rj = rapidjson;

const rj::Value& valueOf(const std::shared_ptr<const void>& value) {
  return *static_cast<const rj::Value*>(value.get());
}

std::string_view viewOf(const rj::Value& text) {
  return {text.GetString(), text.GetStringLength()};
}

/// A document that refuses repeated keys and deep nesting, and reads numbers exactly.
class StrictDocument : public rj::Document {
 public:
  // NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these.
  bool StartObject() { return open() && rj::Document::StartObject(); }
  bool StartArray() { return open() && rj::Document::StartArray(); }
  bool EndObject(rj::SizeType count) { return close() && rj::Document::EndObject(count); }
  bool EndArray(rj::SizeType count) { return close() && rj::Document::EndArray(count); }
  bool Key(const char* text, rj::SizeType length, bool copy) {
    if (keys_.back().emplace(text, length).second) return rj::Document::Key(text, length, copy);
    objection = fmt::format("the key '{}' is given twice", std::string_view(text, length));
    return false;
  }
  bool RawNumber(const char* text, rj::SizeType length, bool /*copy*/) {
    const auto reads = [&](auto& number) {
      const auto [end, error] = std::from_chars(text, text + length, number);
      return error == std::errc() && end == text + length;
    };
    if (int64_t number = 0; reads(number)) return Int64(number);
    if (uint64_t number = 0; reads(number)) return Uint64(number);
    return Double(std::strtod(std::string(text, length).c_str(), nullptr));
  }
  // NOLINTEND(readability-identifier-naming)

  std::string objection;

 private:
  bool open() {
    constexpr size_t kDeepest = 256;
    keys_.emplace_back();
    if (keys_.size() > kDeepest)
      objection = fmt::format("lists and objects nest more than {} deep", kDeepest);
    return objection.empty();
  }
  bool close() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::unordered_set<std::string>> keys_;
};

std::string positionIn(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return fmt::format("line {}, column {}", std::count(before.begin(), before.end(), '\n') + 1,
                     characterCount(before.substr(before.rfind('\n') + 1)) + 1);
}

}  // namespace

std::string utf8Of(std::string_view bytes) {
  rj::MemoryStream memory(bytes.data(), bytes.size());
  rj::AutoUTFInputStream<unsigned, rj::MemoryStream> wide(memory);
  if (wide.GetType() == rj::kUTF8) return std::string(bytes.substr(wide.HasBOM() ? 3 : 0));
  rj::StringBuffer text;
  while (wide.Peek() != 0 &&
         rj::Transcoder<rj::AutoUTF<unsigned>, rj::UTF8<>>::Transcode(wide, text)) {
  }
  return {text.GetString(), text.GetSize()};
}

bool looksLikeJson(std::string_view bytes) {
  const std::string start = utf8Of(bytes.substr(0, 4096));
  const size_t first = start.find_first_not_of(" \t\r\n");
  return first != std::string::npos &&
         std::string_view("{[/").find(start[first]) != std::string::npos;
}

Json Json::parse(std::string_view bytes) {
  constexpr unsigned kFlags = rj::kParseCommentsFlag | rj::kParseTrailingCommasFlag |
                              rj::kParseNanAndInfFlag | rj::kParseNumbersAsStringsFlag |
                              rj::kParseValidateEncodingFlag;
  std::string text = utf8Of(bytes);
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  const auto document = std::make_shared<StrictDocument>();
  rj::ParseResult result;
  auto read = [&](rj::Document&) {
    rj::MemoryStream stream(text.data(), text.size());
    result = rj::Reader().Parse<kFlags>(stream, *document);
    return !result.IsError();
  };
  document->Populate(read);
  if (!result.IsError()) return Json({document, static_cast<const rj::Value*>(document.get())});
  fail("{}: {}", positionIn(text, result.Offset()),
       result.Code() == rj::kParseErrorStringInvalidEncoding
           ? "this is not UTF-8; save the file as UTF-8"
       : document->objection.empty() ? rj::GetParseError_En(result.Code())
                                     : document->objection);
}

bool Json::isNull() const { return valueOf(value_).IsNull(); }
bool Json::isString() const { return valueOf(value_).IsString(); }
bool Json::isArray() const { return valueOf(value_).IsArray(); }
bool Json::isObject() const { return valueOf(value_).IsObject(); }

void Json::failExpecting(std::string_view expected) const {
  const rj::Value& value = valueOf(value_);
  fail("{}expected {}, but found {}", key_.empty() ? "" : fmt::format("'{}': ", key_), expected,
       isString()         ? "the text " + jsonText(text().substr(0, 60))
       : value.IsNumber() ? jsonNumber(real())
       : value.IsBool()   ? (value.GetBool() ? "true" : "false")
       : isNull()         ? "null"
       : isArray()        ? "a list"
                          : "an object");
}

int64_t Json::integer() const {
  const rj::Value& value = valueOf(value_);
  if (value.IsInt64()) return value.GetInt64();
  if (value.IsBool()) return value.GetBool() ? 1 : 0;
  if (!value.IsDouble() || std::trunc(real()) != real() || real() >= 0x1p63 || real() < -0x1p63)
    failExpecting("a 64-bit integer");
  return static_cast<int64_t>(real());
}

uint64_t Json::unsignedInteger() const {
  if (valueOf(value_).IsUint64()) return valueOf(value_).GetUint64();
  if (integer() < 0) failExpecting("an unsigned integer");
  return integer();
}

double Json::real() const {
  if (valueOf(value_).IsNumber()) return valueOf(value_).GetDouble();
  const std::string word = isString() ? lowered(text()) : "";
  if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (word == "inf" || word == "infinity") return std::numeric_limits<double>::infinity();
  if (word == "-inf" || word == "-infinity") return -std::numeric_limits<double>::infinity();
  failExpecting("a number");
}

std::string Json::text() const {
  if (isString()) return std::string(viewOf(valueOf(value_)));
  if (!isObject() || object().size() != 1 || !find("base64")) failExpecting("text in quotes");
  return fromBase64(at("base64").text());
}

Json::Array Json::array() const {
  if (!isArray()) failExpecting("a list");
  Array items;
  for (const rj::Value& item : valueOf(value_).GetArray()) items.push_back(part(&item, key_));
  return items;
}

Json::Object Json::object() const {
  if (!isObject()) failExpecting("an object");
  Object members;
  for (const auto& member : valueOf(value_).GetObject())
    members.push_back({std::string(viewOf(member.name)), part(&member.value, viewOf(member.name))});
  return members;
}

std::optional<Json> Json::find(std::string_view key) const {
  if (!isObject()) failExpecting("an object");
  for (const auto& member : valueOf(value_).GetObject()) {
    if (viewOf(member.name) == key) return part(&member.value, viewOf(member.name));
  }
  return std::nullopt;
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
