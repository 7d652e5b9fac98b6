#include "support/saved_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/glib.hpp"

namespace ceras {
namespace {

using namespace std::literals;

/// Returns where the string that opens at `at` closes. Python writes half a surrogate pair for a
/// byte that is no text, and that becomes U+FFFD.
size_t passString(std::string& text, size_t at) {
  const auto isEscape = [&](size_t i, std::string_view thirdDigits) {
    return i + 6 <= text.size() && text.compare(i, 2, "\\u") == 0 &&
           g_ascii_tolower(text[i + 2]) == 'd' &&
           thirdDigits.find(g_ascii_tolower(text[i + 3])) != std::string::npos;
  };
  for (++at; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] != '\\') continue;
    if (isEscape(at, "cdef")) text.replace(at + 2, 4, "fffd");
    at += isEscape(at, "89ab") && isEscape(at + 6, "cdef") ? 7 : 1;
  }
  return at;
}

}  // namespace

std::string utf8Of(std::string_view bytes) {
  // By a byte order mark, or else by the zeros of two ASCII characters, as RFC 4627 has it.
  constexpr std::array kEncodings{
      std::pair{"\xFF\xFE\0\0"sv, "UTF-32"}, std::pair{"\0\0\xFE\xFF"sv, "UTF-32"},
      std::pair{"\xFF\xFE"sv, "UTF-16"},     std::pair{"\xFE\xFF"sv, "UTF-16"},
      std::pair{"?\0\0\0"sv, "UTF-32LE"},    std::pair{"\0\0\0?"sv, "UTF-32BE"},
      std::pair{"?\0?\0"sv, "UTF-16LE"},     std::pair{"\0?\0?"sv, "UTF-16BE"}};
  const auto fits = [](char want, char got) { return want == '?' ? got != 0 : got == want; };
  for (const auto& [start, encoding] : kEncodings) {
    if (!std::ranges::equal(start, bytes.substr(0, start.size()), fits)) continue;
    gsize read = 0;  // With this, the last character may be cut short.
    gchar* text =
        g_convert(bytes.data(), std::ssize(bytes), "UTF-8", encoding, &read, nullptr, nullptr);
    return text ? takeText(text) : std::string(bytes);
  }
  return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

std::map<size_t, double> standardizeJson(std::string& text) {
  std::map<size_t, double> numbers;
  const auto blank = [&](size_t from, size_t to) { std::fill(&text[from], &text[to], ' '); };
  size_t comma = 0;  // One that follows a value, and that nothing has followed yet.
  char last = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest.starts_with("//")) blank(at, std::min(text.find('\n', at), text.size()));
    if (rest.starts_with("/*")) {
      if (rest.find("*/", 2) == std::string::npos) break;
      blank(at, at + rest.find("*/", 2) + 2);
    }
    const char c = text[at];
    if (g_ascii_isspace(c)) continue;
    if (comma > 0 && (c == ']' || c == '}')) text[comma] = ' ';
    comma = c == ',' && last != '[' && last != '{' && last != ',' ? at : 0;
    if (c == '"') at = passString(text, at);
    for (const std::string_view word : {"NaN"sv, "Infinity"sv, "Inf"sv}) {
      if (c != word[0] || !rest.starts_with(word)) continue;
      const size_t start = at > 0 && text[at - 1] == '-' ? at - 1 : at;
      numbers[start + 2] = c == 'N' ? NAN : start < at ? -INFINITY : INFINITY;
      blank(start, at + word.size());
      text[start] = text[start + 1] = '"';
      at += word.size() - 1;
    }
    last = c;
  }
  return numbers;
}

}  // namespace ceras
