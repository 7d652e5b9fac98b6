#include "data/label_table.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>
#include <set>

#include "data/image_names.hpp"
#include "support/text.hpp"

namespace ceras::data {
namespace {

/// A table with more is refused, which bounds the search for the images' column.
constexpr size_t kMostColumns = 256;

/// Also with a decimal comma, as some spreadsheets write it.
std::optional<double> numberIn(std::string_view cell) {
  std::string text(cell);
  std::replace(text.begin(), text.end(), ',', '.');
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// What a heading says that its column holds.
enum class Role { Other, Class, Image, Index };

Role roleOf(std::string_view heading) {
  static const std::set<std::string> classes{"label",  "labels", "class", "classes", "category",
                                             "target", "y",      "gt",    "truth",   "groundtruth"};
  static const std::set<std::string> images{"file", "filename", "fname",     "filepath", "path",
                                            "img",  "image",    "imagepath", "id",       "name"};
  std::string word = lowered(wordOf(heading));
  if (heading.empty() || word == "index" || word == "unnamed_0") return Role::Index;
  std::erase(word, '_');
  if (word.starts_with("true")) word.erase(0, 4);
  for (const std::string_view suffix : {"", "id", "idx", "index", "name", "number", "true"}) {
    const std::string stem =
        word.ends_with(suffix) ? word.substr(0, word.size() - suffix.size()) : "";
    if (classes.contains(stem)) return Role::Class;
    if (images.contains(stem)) return Role::Image;
  }
  return Role::Other;
}

/// The text, split in one way.
struct Reading {
  Reading(std::string_view text, Separator separator, const ImageFolder* folder)
      : table(parseTable(text, separator)) {
    std::map<size_t, size_t> widths;
    for (const Row& row : table) {
      width = std::max(width, row.cells.size());
      if (row.cells.size() > 1) split = std::max(split, ++widths[row.cells.size()]);
    }
    for (size_t column = 0; folder && column < std::min(width, kMostColumns); ++column) {
      images.push_back(findImages(*folder, table, column));
      // One column alone holds classes, whatever it looks like.
      if (width > 1) found = std::max(found, images.back().found);
    }
  }

  Table table;
  size_t width = 0;
  /// How many rows have the most common number of cells, if that is more than one.
  size_t split = 0;
  /// For each column, and the most that any names.
  std::vector<ImageRows> images;
  size_t found = 0;
};

Reading bestReading(std::string_view text, const ImageFolder* folder) {
  std::optional<Reading> best;
  // In a list of classes, a title may hold any separator. So most rows have to be split.
  const auto merit = [](const Reading& reading) {
    const bool isSplit = reading.width == 1 || 2 * reading.split > reading.table.size();
    return std::tuple(reading.found, isSplit, isSplit ? reading.split : 0);
  };
  for (const Separator separator : {Separator::Tab, Separator::Semicolon, Separator::Comma,
                                    Separator::Bar, Separator::Spaces, Separator::LastSpace}) {
    Reading reading(text, separator, folder);
    if (!best || merit(reading) > merit(*best)) best = std::move(reading);
  }
  if (best->table.empty()) fail("it holds no labels");
  if (best->width > kMostColumns) fail("it has more than {} columns", kMostColumns);
  return *std::move(best);
}

class LabelTable {
 public:
  LabelTable(Reading reading, size_t samples, const ImageFolder* folder)
      : all_(std::move(reading)), samples_(samples), folder_(folder) {
    findRows();
  }

  Labels read() {
    const std::optional<size_t> images = imageColumn();
    const size_t column = classColumn(images);
    const std::vector<std::string> names = namesIn(column);
    Labels labels{.names = names.size(), .rarest = names.empty() ? "" : rarestIn(column)};
    if (!images) {
      for (const Row* row : rows_) labels.classes.push_back(classOf(*row, column, names));
      return labels;
    }
    std::map<size_t, std::string> claimed;
    for (const std::vector<size_t>& rows : all_.images[*images].rows) {
      const std::string& image = folder_->images[labels.classes.size()];
      if (rows.empty()) fail("it has no line for '{}'", image);
      const Row& first = all_.table[rows[0]];
      labels.classes.push_back(classOf(first, column, names));
      for (const size_t row : rows) {
        if (classOf(all_.table[row], column, names) != labels.classes.back())
          fail("lines {} and {} give different classes for '{}'", first.line, all_.table[row].line,
               image);
      }
      if (const auto other = claimed.emplace(rows[0], image); !other.second && rows.size() == 1)
        fail("line {} could mean '{}' or '{}'; give more of its path", first.line,
             other.first->second, image);
    }
    return labels;
  }

 private:
  bool namesAnImage(size_t row) const {
    return std::ranges::any_of(all_.table[row].cells, isNamedLikeImage) || named_.contains(row);
  }

  size_t countOf(std::string_view cell, size_t column) const {
    return std::ranges::count_if(all_.table, [&](const Row& row) { return row[column] == cell; });
  }

  /// A class may be called "y" too, but then it stands among others of its kind.
  bool hasClassHeading(const Row& row) const {
    for (size_t column = 0; column < row.cells.size(); ++column) {
      const bool alone = all_.width > 1 || countOf(row[column], column) == 1;
      if (roleOf(row[column]) == Role::Class && alone &&
          std::ranges::none_of(row.cells, [](auto& cell) { return numberIn(cell).has_value(); }))
        return true;
    }
    return false;
  }

  /// For headings that say nothing to us, such as "photo,breed".
  bool looksLikeHeadings(const Row& row) const {
    if (row[0].empty()) return true;  // As pandas heads its index.
    bool aboveNumbers = false;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (numberIn(row[column])) return false;
      aboveNumbers = aboveNumbers || numberIn(all_.table.back()[column]);
    }
    return aboveNumbers || all_.found > 0 || all_.table.size() == samples_ + 1;
  }

  /// Sorts out the headings, titles above them, and notes between and below the rows.
  void findRows() {
    constexpr size_t kMostTitles = 20;
    for (const ImageRows& column : all_.images) {
      for (const std::vector<size_t>& rows : column.rows) {
        if (all_.found > 0 && column.found == all_.found) named_.insert(rows.begin(), rows.end());
      }
    }
    const Table& table = all_.table;
    const auto isNote = [&](size_t row) {
      return all_.width > 1 && table[row].cells.size() == 1 && !namesAnImage(row) &&
             !numberIn(table[row][0]);
    };
    size_t first = 0;
    for (size_t row = 0; row < std::min(table.size(), kMostTitles) && !namesAnImage(row); ++row) {
      if (!hasClassHeading(table[row])) continue;
      headings_ = &table[row];
      first = row + 1;
      break;
    }
    for (size_t row = first; row < table.size(); ++row) {
      if (isNote(row) || (headings_ && table[row].cells == headings_->cells)) continue;
      if (!headings_ && rows_.empty() && !namesAnImage(row) && looksLikeHeadings(table[row])) {
        headings_ = &table[row];
      } else {
        rows_.push_back(&table[row]);
      }
    }
    if (rows_.empty()) fail("it has headings, and no labels");
  }

  Role role(size_t column) const { return headings_ ? roleOf((*headings_)[column]) : Role::Other; }

  std::string describe(const std::vector<size_t>& columns) const {
    std::vector<std::string> names;
    for (const size_t column : columns) {
      const std::string_view heading = headings_ ? (*headings_)[column] : "";
      names.push_back(heading.empty() ? std::to_string(column + 1) : fmt::format("'{}'", heading));
    }
    return join(names, ", ");
  }

  /// The columns that are not empty and for which `measure` is greatest.
  template <class Measure>
  std::vector<size_t> bestColumns(const Measure& measure) const {
    std::vector<size_t> best;
    for (size_t column = 0; column < all_.width; ++column) {
      if (std::ranges::all_of(rows_, [&](const Row* row) { return (*row)[column].empty(); }))
        continue;
      if (!best.empty() && measure(column) > measure(best[0])) best.clear();
      if (best.empty() || measure(column) == measure(best[0])) best.push_back(column);
    }
    return best;
  }

  /// The numbers of a column that counts the rows, from 0 or 1 and in any order; else empty.
  std::vector<double> countingIn(size_t column) const {
    std::vector<double> numbers;
    numbers.reserve(rows_.size());
    for (const Row* row : rows_) numbers.push_back(numberIn((*row)[column]).value_or(-1));
    const std::set<double> sorted(numbers.begin(), numbers.end());
    const bool counts = sorted.size() == numbers.size() && std::ranges::all_of(sorted, isClass) &&
                        *sorted.begin() <= 1 && *sorted.rbegin() - *sorted.begin() < sorted.size();
    return counts ? numbers : std::vector<double>();
  }

  /// Nothing if the rows stand in the samples' order.
  std::optional<size_t> imageColumn() const {
    const auto mayName = [&](size_t column) {
      return role(column) != Role::Class && role(column) != Role::Index;
    };
    const size_t others =
        bestColumns([&](size_t column) { return role(column) != Role::Index; }).size();
    if (!folder_ || others == 1) {
      const std::vector<double> index = countingIn(0);
      if (all_.width > 1 && role(0) != Role::Class && !std::ranges::is_sorted(index))
        fail("column {} numbers the rows in another order than they have; sort by it, or remove it",
             describe({0}));
      return std::nullopt;
    }
    const std::vector<size_t> best = bestColumns([&](size_t column) {
      const ImageRows& images = all_.images[column];
      return std::tuple(mayName(column), images.found, images.exact, role(column) == Role::Image);
    });
    for (const size_t other : best) {
      if (all_.images[other].rows != all_.images[best[0]].rows)
        fail("the columns {} could each name the images; head one of them 'file'", describe(best));
    }
    return best[0];
  }

  /// Whether the column tells the rows apart, and so is no class.
  bool identifies(size_t column) const {
    std::set<std::string_view> cells;
    for (const Row* row : rows_) cells.insert((*row)[column]);
    return role(column) == Role::Index || role(column) == Role::Image ||
           isNamedLikeImage(std::string((*rows_[0])[column])) ||
           (column == 0 && cells.size() == rows_.size());
  }

  bool holdsNumbers(size_t column) const {
    return 2 * std::ranges::count_if(
                   rows_, [&](const Row* row) { return numberIn((*row)[column]).has_value(); }) >=
           std::ssize(rows_);
  }

  /// Whether the two sort the rows into the same groups, as classes' numbers and their names do.
  bool groupAlike(size_t a, size_t b) const {
    std::map<std::string_view, std::string_view> forth;
    std::map<std::string_view, std::string_view> back;
    return std::ranges::all_of(rows_, [&](const Row* row) {
      return forth.emplace((*row)[a], (*row)[b]).first->second == (*row)[b] &&
             back.emplace((*row)[b], (*row)[a]).first->second == (*row)[a];
    });
  }

  size_t classColumn(std::optional<size_t> images) const {
    const std::vector<size_t> best = bestColumns([&](size_t column) {
      return std::tuple(column != images, role(column) == Role::Class, !identifies(column));
    });
    if (best[0] == images ||
        (all_.width > 1 && role(best[0]) != Role::Class && role(best[0]) != Role::Other))
      fail("none of its columns holds classes; head that one 'label'");
    const auto numbers = std::ranges::find_if(best, [&](size_t c) { return holdsNumbers(c); });
    const size_t chosen = numbers == best.end() ? best[0] : *numbers;
    for (const size_t other : best) {
      const auto isSame = [&](const Row* row) { return (*row)[other] == (*row)[chosen]; };
      const bool namesThem =
          holdsNumbers(chosen) && !holdsNumbers(other) && groupAlike(chosen, other);
      if (!namesThem && !std::ranges::all_of(rows_, isSame))
        fail("the columns {} could each hold the classes; head one of them 'label', and no other",
             describe(best));
    }
    return chosen;
  }

  /// In their sorted order. Empty if the column holds numbers.
  std::vector<std::string> namesIn(size_t column) const {
    if (holdsNumbers(column)) return {};
    std::set<std::string> names;
    for (const Row* row : rows_) {
      const std::string name((*row)[column]);
      if (isNamedLikeImage(name)) fail("line {} has the file '{}', and no class", row->line, name);
      if (!name.empty()) names.insert(name);
    }
    return {names.begin(), names.end()};
  }

  std::string rarestIn(size_t column) const {
    std::map<std::string_view, size_t> counts;
    for (const Row* row : rows_) ++counts[(*row)[column]];
    const Row* rarest =
        std::ranges::min(rows_, {}, [&](const Row* row) { return counts[(*row)[column]]; });
    return fmt::format("'{}' on line {}", (*rarest)[column], rarest->line);
  }

  int64_t classOf(const Row& row, size_t column, const std::vector<std::string>& names) const {
    const std::string_view cell = row[column];
    if (cell.empty()) fail("line {} has no class", row.line);
    if (!names.empty()) return std::ranges::lower_bound(names, cell) - names.begin();
    const double number = numberIn(cell).value_or(-1);
    if (!isClass(number))
      fail("line {} has '{}', and not the number of a class, counted from 0", row.line, cell);
    return static_cast<int64_t>(number);
  }

  Reading all_;
  size_t samples_;
  const ImageFolder* folder_;
  /// The indices of the rows that name one of the folder's images.
  std::set<size_t> named_;
  const Row* headings_ = nullptr;
  std::vector<const Row*> rows_;
};

}  // namespace

Labels labelsInTable(std::string_view text, size_t samples, const ImageFolder* folder) {
  if (const size_t first = text.find_first_not_of(" \t\r\n");
      first != std::string::npos && (text[first] == '{' || text[first] == '['))
    fail("it is JSON; give a table such as a CSV file, or a .npy file");
  return LabelTable(bestReading(text, folder), samples, folder).read();
}

}  // namespace ceras::data
