#include "data/table.hpp"

#include <algorithm>
#include <new>

#include <csv.h>

namespace ceras::data {
namespace {

std::string withoutSpacesAround(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpaces) + 1));
}

/// Takes what libcsv finds.
struct Collector {
  static void onCell(void* text, size_t size, void* user) {
    static_cast<Collector*>(user)->cells.push_back(
        withoutSpacesAround({static_cast<const char*>(text), size}));
  }
  static void onRow(int /*end*/, void* user) { static_cast<Collector*>(user)->endRow(); }

  void endRow() {
    if (separator >= Separator::Spaces) std::erase(cells, "");
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    while (separator == Separator::LastSpace && cells.size() > 2) {
      cells[0] += " " + cells[1];
      cells.erase(cells.begin() + 1);
    }
    if (!cells.empty()) table.push_back({line, std::move(cells)});
    cells.clear();
  }

  Separator separator;
  Table table;
  size_t line = 0;
  std::vector<std::string> cells;
};

}  // namespace

Table parseTable(std::string_view text, Separator separator) {
  const char delimiter = std::string_view("\t;,|  ").at(static_cast<size_t>(separator));
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, delimiter);
  Collector collector{separator};
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string line = std::string(text.substr(0, end)) + '\n';
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
    ++collector.line;
    if (delimiter == ' ') std::replace(line.begin(), line.end(), '\t', ' ');
    // Excel's line "sep=;" names the separator, which the other lines show too.
    if (collector.cells.empty() && (line.starts_with('#') || line.starts_with("sep="))) continue;
    csv_parse(&parser, line.data(), line.size(), Collector::onCell, Collector::onRow, &collector);
  }
  csv_fini(&parser, Collector::onCell, Collector::onRow, &collector);
  const bool failed = csv_error(&parser) != CSV_SUCCESS;
  csv_free(&parser);
  if (failed) throw std::bad_alloc();  // Outside its strict mode, nothing else fails.
  return std::move(collector.table);
}

}  // namespace ceras::data
