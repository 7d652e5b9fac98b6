// What rule and operator files share.
#pragma once

#include <algorithm>
#include <cctype>

#include "rules/syntax.hpp"
#include "support/json_keys.hpp"

namespace ceras::rules {

/// One text, or a list of them.
inline std::vector<std::string> readLines(const Json& json) {
  if (!json.isArray()) return {json.text()};
  std::vector<std::string> lines;
  for (const Json& line : json.array()) lines.push_back(line.text());
  return lines;
}

inline std::vector<Expr> readStatements(const Json& json) {
  constexpr size_t kMostLines = 200;
  std::vector<Expr> statements;
  for (const std::string& line : readLines(json)) statements.push_back(parseStatement(line));
  if (statements.empty() || statements.size() > kMostLines)
    fail("it must have from 1 to {} lines", kMostLines);
  return statements;
}

inline std::string readTypeName(const Json& json) {
  std::string name = json.text();
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
  if (name.empty() || !std::all_of(name.begin(), name.end(), fits))
    fail("'{}' must be a name of letters, digits and underscores", name);
  return name;
}

}  // namespace ceras::rules
