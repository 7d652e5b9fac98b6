// Writing JSON. A writer builds a tree, and one function lays it out for people to read.
#pragma once

#include <functional>
#include <optional>

#include <nlohmann/json.hpp>

#include "support/json.hpp"

namespace ceras {

/// For a key that `object` does not have yet. Unlike operator[], it takes no longer as that grows.
void addKey(JsonTree& object, std::string key, JsonTree value);
/// Adds those `members` that are not null, and not an empty text, list or object.
void addIfAny(JsonTree& object, JsonTree members);

template <class Items, class Spell>
JsonTree jsonList(const Items& items, const Spell& spell) {
  JsonTree list = JsonTree::array();
  for (const auto& item : items) list.push_back(spell(item));
  return list;
}

template <class T>
JsonTree orNull(const std::optional<T>& value) {
  return value ? JsonTree(*value) : JsonTree();
}

/// The double with the fewest digits that reads back as this float.
double shortest(float number);
/// With so many significant digits; null for no number, or one that is not finite.
JsonTree withDigits(int digits, std::optional<double> number);

/// Whether the members of `value`, which stands at `key` of `parent`, each get a line of their own.
using IsTall =
    std::function<bool(const JsonTree& parent, std::string_view key, const JsonTree& value)>;

/// Text that is not UTF-8 becomes {"base64": ...}, and numbers that JSON lacks become "nan", "inf"
/// and "-inf", as Json reads them. Throws Error for a key that is not UTF-8.
std::string jsonLine(const JsonTree& tree);
/// The same as a file. By default each record of a list is a line.
std::string jsonFile(const JsonTree& tree, IsTall isTall = nullptr);

}  // namespace ceras
