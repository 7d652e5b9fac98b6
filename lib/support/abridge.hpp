// Keeps a message readable when it quotes a very long name or line of the user's.
#pragma once

#include <string>
#include <string_view>

namespace ceras {

/// Leaves out the middle of each long word, quotation and line. Of a line that has a caret below
/// it, keeps the part above the caret.
std::string abridgedLines(std::string_view text);
/// The same, and limited in all.
std::string abridged(std::string_view message);

}  // namespace ceras
