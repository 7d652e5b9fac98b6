#include "support/text.hpp"

#include <algorithm>
#include <cctype>

#include <fnmatch.h>

#include "support/glib.hpp"

namespace ceras {
namespace {

/// Insertions, deletions, substitutions and swaps of neighbours.
size_t editDistance(const std::string& a, const std::string& b) {
  std::vector<std::vector<size_t>> d(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        d[i][j] = i + j;
        continue;
      }
      const size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      d[i][j] = std::min({d[i - 1][j] + 1, d[i][j - 1] + 1, d[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
    }
  }
  return d[a.size()][b.size()];
}

/// The length of the start of `text` that is UTF-8 with no zero byte.
size_t validLength(std::string_view text) {
  const char* end = text.data();
  if (!text.empty()) g_utf8_validate_len(text.data(), text.size(), &end);
  return end - text.data();
}

}  // namespace

std::string inContext(std::string_view context, std::string_view message) {
  const std::string prefix = fmt::format("{}: ", context);
  return fmt::format("{}{}", message.starts_with(prefix) ? "" : prefix, message);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i > 0 ? separator : "").append(parts[i]);
  return text;
}

std::string join(const std::vector<int64_t>& numbers, std::string_view separator) {
  std::vector<std::string> parts;
  parts.reserve(numbers.size());
  for (const int64_t number : numbers) parts.push_back(std::to_string(number));
  return join(parts, separator);
}

std::string listText(const std::vector<int64_t>& numbers) {
  return fmt::format("[{}]", join(numbers, ", "));
}

std::string withCommas(double number) {
  std::string text = fmt::format("{:.0f}", number);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, 1, ',');
  return text;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shortened(const std::string& text, size_t limit) {
  if (text.size() <= limit) return text;
  size_t first = text.size() - limit;
  while (first < text.size() && (static_cast<unsigned char>(text[first]) & 0xC0U) == 0x80) ++first;
  return "…" + text.substr(first);
}

std::string wordOf(std::string_view text) {
  constexpr size_t kLongest = 100;
  std::string word;
  for (const char c : text.substr(text.size() - std::min(text.size(), kLongest))) {
    const bool kept = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (kept || (!word.empty() && word.back() != '_')) word += kept ? c : '_';
  }
  if (word.ends_with('_')) word.pop_back();
  return word.empty() ? "x" : word;
}

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestWord = 200;
  if (word.size() > kLongestWord) return {};
  const std::string wanted = lowered(word);
  const std::string* best = nullptr;
  size_t bestDistance = std::max<size_t>(1, word.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > kLongestWord || candidate == word) continue;
    const std::string other = lowered(candidate);
    size_t distance = editDistance(wanted, other);
    // An abbreviation, such as "BatchNorm", counts as one more slip than a typo.
    if (wanted.size() >= 3 && other.starts_with(wanted))
      distance = std::min<size_t>(distance, wanted.size() < 6 ? 1 : 2);
    if (distance < bestDistance) {
      best = &candidate;
      bestDistance = distance;
    }
  }
  return best ? fmt::format("; did you mean '{}'?", *best) : std::string();
}

bool isLike(const std::string& name, const std::string& pattern) {
  return name == pattern || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool isUtf8(std::string_view text) {
  for (size_t valid = validLength(text); valid < text.size(); valid = validLength(text)) {
    if (text[valid] != '\0') return false;
    text.remove_prefix(valid + 1);
  }
  return true;
}

size_t characterCount(std::string_view text) {
  return g_utf8_strlen(text.data(), std::ssize(text));
}

std::string printable(std::string_view text, bool keepNewlines) {
  std::string result;
  for (size_t at = 0, valid = 0; at < text.size(); ++at) {
    if (at >= valid) valid = at + validLength(text.substr(at));
    if (at < valid && (!g_ascii_iscntrl(text[at]) || (keepNewlines && text[at] == '\n'))) {
      result += text[at];
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[at]));
    }
  }
  return result;
}

std::string toBase64(std::string_view bytes) {
  return takeText(g_base64_encode(reinterpret_cast<const guchar*>(bytes.data()), bytes.size()));
}

std::string fromBase64(std::string_view text) {
  // GLib skips what is not a digit, and wants the padding.
  for (const char c : text.substr(0, text.find_last_not_of('=') + 1)) {
    if (!g_ascii_isalnum(c) && c != '+' && c != '/') fail("'{}' is not a base64 digit", c);
  }
  std::string bytes(text.substr(0, text.find('=')));
  bytes.append(-bytes.size() % 4, '=');
  gsize size = 0;
  if (!bytes.empty()) g_base64_decode_inplace(bytes.data(), &size);
  return bytes.substr(0, size);
}

}  // namespace ceras
