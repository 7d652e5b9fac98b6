// Tables in text files, as pandas, spreadsheets and people write them.
#pragma once

#include <string>
#include <vector>

namespace ceras::data {

struct Row {
  /// Counted from 1.
  size_t line;
  /// Without quotes or spaces around them, and without empty ones at the end.
  std::vector<std::string> cells;

  /// Empty beyond the last.
  std::string_view operator[](size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};
using Table = std::vector<Row>;

/// What lies between cells. The last takes only a line's last space, so a name may hold others.
enum class Separator { Tab, Semicolon, Comma, Bar, Spaces, LastSpace };

/// Leaves out empty rows, and comments, which begin with '#'.
Table parseTable(std::string_view text, Separator separator);

}  // namespace ceras::data
