#include "support/json.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "support/text.hpp"

namespace ceras {
namespace {

std::string enclose(const std::vector<std::string>& items, char open, char close, bool tall) {
  std::string text(1, open);
  if (!tall || items.empty()) return text + join(items, ", ") + close;
  for (const std::string& item : items) {
    text += text.size() == 1 ? "\n  " : ",\n  ";
    for (size_t at = 0; at < item.size();) {
      const size_t end = std::min(item.find('\n', at), item.size() - 1) + 1;
      text.append(item, at, end - at).append(end < item.size() ? "  " : "");
      at = end;
    }
  }
  return text + '\n' + close;
}

}  // namespace

void Json::failExpecting(std::string_view expected) const {
  std::string found = isNull() ? "null" : isArray() ? "a list" : "an object";
  if (isString()) {
    found = "the text " + jsonText(text().substr(0, 60));
  } else if (const auto* truth = std::get_if<bool>(&value_)) {
    found = *truth ? "true" : "false";
  } else if (!isNull() && !isArray() && !isObject()) {
    found = jsonNumber(real());
  }
  fail("expected {}, but found {}", expected, found);
}

int64_t Json::integer() const {
  if (const auto* number = std::get_if<int64_t>(&value_)) return *number;
  if (const auto* truth = std::get_if<bool>(&value_)) return *truth ? 1 : 0;
  const auto* number = std::get_if<double>(&value_);
  if (!number || std::trunc(*number) != *number || *number >= 0x1p63 || *number < -0x1p63)
    failExpecting("a 64-bit integer");
  return static_cast<int64_t>(*number);
}

uint64_t Json::unsignedInteger() const {
  if (const auto* number = std::get_if<uint64_t>(&value_)) return *number;
  if (integer() < 0) failExpecting("an unsigned integer");
  return integer();
}

double Json::real() const {
  if (const auto* number = std::get_if<double>(&value_)) return *number;
  if (const auto* number = std::get_if<int64_t>(&value_)) return static_cast<double>(*number);
  if (const auto* number = std::get_if<uint64_t>(&value_)) return static_cast<double>(*number);
  const std::string word = isString() ? lowered(text()) : "";
  if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (word == "inf" || word == "infinity") return std::numeric_limits<double>::infinity();
  if (word == "-inf" || word == "-infinity") return -std::numeric_limits<double>::infinity();
  failExpecting("a number");
}

std::string Json::text() const {
  if (isString()) return *std::get<std::unique_ptr<std::string>>(value_);
  if (!isObject() || object().size() != 1 || !find("base64")) failExpecting("text in quotes");
  return fromBase64(at("base64").text());
}

const Json::Array& Json::array() const {
  if (!isArray()) failExpecting("a list");
  return *std::get<std::unique_ptr<Array>>(value_);
}

const Json::Object& Json::object() const {
  if (!isObject()) failExpecting("an object");
  return *std::get<std::unique_ptr<Object>>(value_);
}

const Json* Json::find(std::string_view key) const {
  for (const Member& member : object()) {
    if (member.key == key) return &member.value;
  }
  return nullptr;
}

const Json& Json::at(std::string_view key) const {
  const Json* value = find(key);
  if (!value) fail("the key '{}' is missing", key);
  return *value;
}

void Json::allowKeys(const std::vector<std::string>& keys) const {
  for (const Member& member : object()) {
    if (std::find(keys.begin(), keys.end(), member.key) != keys.end()) continue;
    const std::string hint = suggestion(member.key, keys);
    fail("unknown key '{}'{}", member.key,
         hint.empty() ? "; the keys are " + join(keys, ", ") : hint);
  }
}

std::string jsonText(std::string_view text) {
  if (!isUtf8(text)) return JsonObject().addText("base64", toBase64(text)).str();
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (c == '\n') {
      quoted += "\\n";
    } else if (static_cast<unsigned char>(c) < 0x20) {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string jsonNumber(double number) {
  if (std::isnan(number)) return "\"nan\"";
  if (std::isinf(number)) return number > 0 ? "\"inf\"" : "\"-inf\"";
  // Parsers read "-0" as the integer 0.
  return number == 0 && std::signbit(number) ? "-0.0" : fmt::format("{}", number);
}

std::string jsonNumber(float number) {
  if (std::isfinite(number) && number != 0) {
    // Readers parse a double first. Rounding twice can then land on the neighbouring float.
    std::string shortest = fmt::format("{}", number);
    if (static_cast<float>(std::strtod(shortest.c_str(), nullptr)) == number) return shortest;
  }
  return jsonNumber(static_cast<double>(number));
}

std::string jsonList(const std::vector<std::string>& items, bool tall) {
  return enclose(items, '[', ']', tall);
}

JsonObject& JsonObject::add(std::string_view key, std::string_view value) {
  if (!isUtf8(key)) fail("the name '{}' is not UTF-8, so it cannot be a key in JSON", key);
  members_.push_back(jsonText(key).append(": ").append(value));
  return *this;
}

std::string JsonObject::str(bool tall) const { return enclose(members_, '{', '}', tall); }

}  // namespace ceras
