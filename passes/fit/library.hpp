// The whole rule library: the files in rules/, and the rules that follow a unit's limits.
#pragma once

#include "fit/rules.hpp"

namespace ceras::fit {

struct LibraryItem {
  std::string name;
  std::string doc;
};
std::vector<LibraryItem> libraryItems();

/// A rule that the search may try.
struct Move {
  /// That of its library entry, or of a user's rule.
  std::string name;
  rules::UserRule rule;
};
/// In the order in which ties are decided. They refer to `target` and `outlook`. Padding is not
/// among them, since it works on the whole model.
std::vector<Move> libraryMoves(const Model& model, const Target& target, const Outlook& outlook);

/// --rules, for a file or any name in the library. `target` may be null.
void applyRules(const std::string& pathOrName, Rewriter& rewriter, const Target* target,
                const quant::SizeModel& sizes);

}  // namespace ceras::fit
