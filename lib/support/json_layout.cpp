#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "support/json.hpp"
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

std::string jsonText(std::string_view text) {
  if (!isUtf8(text)) return JsonObject().addText("base64", toBase64(text)).str();
  rapidjson::StringBuffer quoted;
  rapidjson::Writer<rapidjson::StringBuffer>(quoted).String(text.empty() ? "" : text.data(),
                                                            text.size());
  return {quoted.GetString(), quoted.GetSize()};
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
