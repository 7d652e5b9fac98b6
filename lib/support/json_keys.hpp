// Reading the keys of a JSON object so that errors say where they are.
#pragma once

#include "support/json.hpp"
#include "support/text.hpp"

namespace ceras {

template <class Read>
auto inKey(std::string_view key, const Read& read) {
  return withContext([&] { return fmt::format("'{}'", key); }, read);
}

/// Calls `read` on the value of `key` if there is one.
template <class Read>
void ifPresent(const Json& object, std::string_view key, const Read& read) {
  if (const auto value = object.find(key)) inKey(key, [&] { read(*value); });
}

/// Calls `read` on each item of the list at `key`. Errors name the item.
template <class Read>
void forEachItem(const Json& object, std::string_view key, std::string_view noun,
                 const Read& read) {
  Json::Array items;
  ifPresent(object, key, [&](const Json& list) { items = list.array(); });
  for (size_t i = 0; i < items.size(); ++i) {
    const Json& item = items[i];
    const auto label = [&] {
      const auto name = item.isObject() ? item.find("name") : std::nullopt;
      return name && name->isString() ? fmt::format("{} '{}'", noun, name->text())
                                      : fmt::format("{} {}", noun, i + 1);
    };
    withContext(label, [&] { read(item); });
  }
}

/// For rule, operator and target files, which may also state a `version` and a `doc`.
inline void checkFileKeys(const Json& root, std::vector<std::string> keys) {
  ifPresent(root, "version", [](const Json& version) {
    if (version.integer() != 1)
      fail("the file has version {}, and this program reads version 1", version.integer());
  });
  keys.insert(keys.end(), {"version", "doc", "$schema"});
  root.allowKeys(keys);
}

}  // namespace ceras
