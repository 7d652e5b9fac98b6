// A comparison as text and as CSV.
#include <algorithm>

#include <csv.h>

#include "explore/comparison.hpp"
#include "support/text.hpp"

namespace ceras::explore {
namespace {

std::string numberText(const std::optional<double>& number) {
  return number ? fmt::format("{:.15g}", *number) : "";
}

/// A spreadsheet would take some texts for formulas, unless an apostrophe leads them.
std::string csvField(const std::string& given) {
  std::string text = printable(given);
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string field(csv_write(nullptr, 0, text.data(), text.size()), '\0');
  csv_write(field.data(), field.size(), text.data(), text.size());
  return field;
}

}  // namespace

std::vector<std::string> headingsOf(const Comparison& comparison) {
  return {"variant", comparison.isTimed ? "ms" : "MACs", comparison.metricName(), "95% interval",
          "weight bytes"};
}

std::vector<std::string> cellsOf(const Comparison& comparison, const Row& row) {
  const bool isComparable = row.accuracy && row.metric == comparison.metric;
  const bool hasInterval = isComparable && row.interval && (*row.interval)[0] < (*row.interval)[1];
  return {
      printable(row.name),
      comparison.isTimed ? (row.ms ? fmt::format("{:#.4g}", *row.ms) : "")
                         : (row.macs ? withCommas(*row.macs) : ""),
      isComparable ? fmt::format("{:.2f}", *row.accuracy) : "",
      hasInterval ? fmt::format("{:.2f} to {:.2f}", (*row.interval)[0], (*row.interval)[1]) : "",
      row.weightBytes ? withCommas(*row.weightBytes) : ""};
}

std::string comparisonText(const Comparison& comparison) {
  std::vector<const Row*> ranked;
  std::vector<size_t> widths;
  for (const std::string& heading : headingsOf(comparison)) widths.push_back(heading.size());
  for (const Row& row : comparison.rows) {
    if (!comparison.isRanked(row)) continue;
    ranked.push_back(&row);
    std::ranges::transform(cellsOf(comparison, row), widths, widths.begin(),
                           [](const std::string& cell, size_t width) {
                             return std::max(characterCount(cell), width);
                           });
  }
  std::ranges::stable_sort(ranked, {}, [&](const Row* row) { return comparison.costOf(*row); });
  const auto line = [&](const std::vector<std::string>& cells, bool isBest) {
    std::string text = fmt::format("{} {:<{}}", isBest ? '*' : ' ', cells[0], widths[0]);
    for (size_t i = 1; i < cells.size(); ++i) text += fmt::format("  {:>{}}", cells[i], widths[i]);
    return text + "\n";
  };
  const Row* best = comparison.best ? &comparison.rows[*comparison.best] : nullptr;
  std::string text;
  const auto addSection = [&](const std::string& title, const std::string& lines) {
    if (!lines.empty()) text += title + lines;
  };
  std::array<std::string, 2> tables;
  for (const Row* row : ranked)
    tables[row->isPareto ? 0 : 1] += line(cellsOf(comparison, *row), row == best);
  addSection("The Pareto front\n" + line(headingsOf(comparison), false), tables[0]);
  addSection("Beaten by one of those\n", tables[1]);
  for (const auto& [status, title] : {std::pair(Row::Skipped, "Skipped\n"),
                                      {Row::Failed, "Failed\n"},
                                      {Row::Measured, "Not comparable\n"}}) {
    std::string lines;
    for (const Row& row : comparison.rows) {
      if (row.status == status && !comparison.isRanked(row))
        lines +=
            fmt::format("  {}: {}\n", printable(row.name), printable(remarkOn(comparison, row)));
    }
    addSection(title, lines);
  }
  if (best) text += fmt::format("* is {}.\n", comparison.goal());
  for (const std::string& note : comparison.notes()) text += note + "\n";
  return text;
}

std::string remarkOn(const Comparison& comparison, const Row& row) {
  if (row.status != Row::Measured) return row.status == Row::Pending ? "not run yet" : row.failure;
  if (!row.accuracy) return "its accuracy was not measured";
  if (!comparison.isRanked(row)) return fmt::format("it was measured by {}", row.metric);
  return comparison.best && &row == &comparison.rows[*comparison.best] ? comparison.goal()
         : row.isPareto                                                ? "on the Pareto front"
                                                                       : "";
}

std::string comparisonCsv(const Comparison& comparison) {
  std::vector<std::string> cells{"name", "model"};
  std::ranges::transform(comparison.keys, std::back_inserter(cells), csvField);
  std::string text = join(cells, ",") +
                     ",ms,accuracy,weight_bytes,pareto,failure,command,status,"
                     "best,metric,accuracy_low,accuracy_high,source_accuracy,macs,report\n";
  for (const Row& row : comparison.rows) {
    cells = {csvField(row.name), csvField(row.model)};
    std::ranges::transform(row.values, std::back_inserter(cells), csvField);
    const auto bound = [&](size_t side) {
      return row.interval ? fmt::format("{:.6g}", (*row.interval)[side]) : "";
    };
    const bool isBest = comparison.best && &row == &comparison.rows[*comparison.best];
    cells.insert(
        cells.end(),
        {numberText(row.ms), numberText(row.accuracy), numberText(row.weightBytes),
         row.isPareto ? "true" : "false",
         csvField((row.status == Row::Skipped ? "skipped: " : "") + row.failure),
         csvField(row.command), row.statusText(), isBest ? "true" : "false", row.metric, bound(0),
         bound(1), row.accuracy ? numberText(row.source) : "", numberText(row.macs), row.link});
    text += join(cells, ",") + "\n";
  }
  return text;
}

}  // namespace ceras::explore
