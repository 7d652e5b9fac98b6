// Text as editors and scripts save it, for readers that take only the standard form.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ceras {

/// A file's text, without a byte order mark and not in UTF-16 or UTF-32.
std::string utf8Of(std::string_view bytes);

/// Makes `text` standard JSON, and leaves each other byte in its place. Comments and trailing
/// commas become spaces. NaN and Infinity become "", and are returned by where that ends.
std::map<size_t, double> standardizeJson(std::string& text);

}  // namespace ceras
