// Messages for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "ceras/error.hpp"

namespace ceras {

/// A request contradicts itself, whatever its files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class E = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw E(fmt::format(message, std::forward<Args>(args)...));
}

/// "context: message", unless the message begins so already.
std::string inContext(std::string_view context, std::string_view message);

/// Runs `action`, and puts `context()` before the message of an Error that it throws.
template <class Context, class Action>
auto withContext(const Context& context, const Action& action) {
  try {
    return action();
  } catch (const Unsupported& error) {
    throw Unsupported(inContext(context(), error.what()));
  } catch (const Error& error) {
    throw Error(inContext(context(), error.what()));
  }
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string join(const std::vector<int64_t>& numbers, std::string_view separator);
/// Such as "[1, 2]".
std::string listText(const std::vector<int64_t>& numbers);
/// Such as "1,234,567".
std::string withCommas(double number);
/// "1 layer" or "2 layers".
std::string counted(size_t count, std::string_view noun);
std::string lowered(std::string_view text);
/// Keeps the end, which is the part of a layer's path that tells it from its neighbours.
std::string shortened(const std::string& text, size_t limit);
/// The ASCII letters and digits of `text`, with one underscore for each gap. Never empty or long.
std::string wordOf(std::string_view text);

/// "; did you mean 'x'?" for the candidate nearest to `word`, or nothing if none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

/// Whether `name` is `pattern`, or matches it as a shell would.
bool isLike(const std::string& name, const std::string& pattern);

bool isUtf8(std::string_view text);
size_t characterCount(std::string_view text);
/// `text` with control characters and invalid UTF-8 spelled as \xNN. Keeps newlines on request.
std::string printable(std::string_view text, bool keepNewlines = false);

std::string toBase64(std::string_view bytes);
std::string fromBase64(std::string_view text);

}  // namespace ceras
