#include "support/abridge.hpp"

#include <algorithm>
#include <vector>

#include "support/text.hpp"

namespace ceras {
namespace {

constexpr size_t kLongestWord = 400;
constexpr size_t kLongestLine = 1500;
constexpr size_t kLongestMessage = 4000;
constexpr std::string_view kGap = "…";

/// As the rule parser counts them: East Asian letters are wide.
size_t columnsOfByte(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte < 0x80 ? 1 : byte < 0xC0 ? 0 : byte < 0xE3 ? 1 : 2;
}

/// `at`, or the start of the next character if it lies inside one.
size_t characterAt(std::string_view text, size_t at) {
  while (at < text.size() && columnsOfByte(text[at]) == 0) ++at;
  return std::min(at, text.size());
}

/// If `text` is longer than `limit`, a quarter of that from either end.
std::string endsOf(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  return fmt::format("{}{}{}", text.substr(0, characterAt(text, limit / 4)), kGap,
                     text.substr(characterAt(text, text.size() - limit / 4)));
}

std::string abridgedLine(std::string_view line) {
  std::string result;
  while (!line.empty()) {
    // A name is quoted, and may have spaces.
    const size_t closing = line[0] == '\'' ? line.find('\'', 1) : std::string_view::npos;
    const size_t end =
        std::min(line.find(' ', closing == std::string_view::npos ? 0 : closing), line.size() - 1);
    result += endsOf(line.substr(0, end + 1), kLongestWord);
    line.remove_prefix(end + 1);
  }
  return endsOf(result, kLongestLine);
}

std::string aroundCaret(std::string_view line, size_t column) {
  constexpr size_t kContext = 60;
  size_t at = 0;
  for (size_t passed = 0; at < line.size() && passed < column;) passed += columnsOfByte(line[at++]);
  const size_t first = characterAt(line, at - std::min(at, kContext));
  const size_t last = characterAt(line, at + kContext);
  size_t indent = first > 0 ? 3 : 0;
  for (const char c : line.substr(first, at - first)) indent += columnsOfByte(c);
  return fmt::format("{}{}{}\n{:>{}}", first > 0 ? fmt::format("  {}", kGap) : "",
                     line.substr(first, last - first), last < line.size() ? kGap : "", '^',
                     indent + 1);
}

}  // namespace

std::string abridgedLines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (size_t at = 0; at <= text.size(); at += lines.back().size() + 1)
    lines.push_back(text.substr(at, text.find('\n', at) - at));
  std::vector<std::string> kept;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view below = i + 1 < lines.size() ? lines[i + 1] : "";
    if (lines[i].size() > kLongestWord && below.ends_with('^') &&
        below.find_first_not_of(' ') == below.size() - 1) {
      kept.push_back(aroundCaret(lines[i++], below.size() - 1));
    } else {
      kept.push_back(abridgedLine(lines[i]));
    }
  }
  return join(kept, "\n");
}

std::string abridged(std::string_view message) {
  return endsOf(abridgedLines(message), kLongestMessage);
}

}  // namespace ceras
