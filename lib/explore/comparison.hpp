// Results side by side: which of them no other beats, and which answers the question.
#pragma once

#include <array>

#include "explore/variants.hpp"
#include "support/json.hpp"

namespace ceras::explore {

struct Row {
  enum Status { Pending, Measured, Skipped, Failed };

  /// Takes the figures of a job's report.
  void read(const Json& report);
  /// Such as "measured".
  const char* statusText() const;

  std::string name;
  std::string model;
  std::vector<std::string> values;
  std::string command;
  /// Of its report; empty if it has none.
  std::string link;
  Status status = Pending;
  /// Why it was skipped or has failed.
  std::string failure;
  std::vector<std::string> warnings;

  std::optional<double> ms;
  std::optional<double> macs;
  std::optional<double> weightBytes;
  /// As the report's `judged_by`, or "noise". With it come the next three, in percent.
  std::string metric;
  std::optional<double> accuracy;
  double source = 100;
  std::optional<std::array<double, 2>> interval;
  int64_t samples = 0;
  bool isPareto = false;
};

struct Comparison {
  /// Finds the metric, the Pareto front and the best row.
  void rank();

  /// Whether it has both figures, in the comparison's own measures.
  bool isRanked(const Row& row) const;
  double costOf(const Row& row) const { return (isTimed ? row.ms : row.macs).value(); }
  /// For an axis or a column.
  std::string metricName() const;
  /// What a reader has to know of the figures, in whole sentences.
  std::vector<std::string> notes() const;
  /// Such as "the most accurate within 16 ms".
  std::string goal() const;

  std::vector<std::string> keys;
  std::vector<Row> rows;
  std::optional<double> budgetMs;
  std::optional<double> maxDrop;

  std::string metric;
  /// Or else the cost is in MACs.
  bool isTimed = false;
  /// The accuracy of the best source model.
  double source = 0;
  /// There is none while rows are pending.
  std::optional<size_t> best;
};

/// For a terminal: the front, then the other rows, and the notes.
std::string comparisonText(const Comparison& comparison);
std::string comparisonCsv(const Comparison& comparison);
/// A point has its row's index as `data-row`, and with `linked` it opens the row's report.
std::string plotSvg(const Comparison& comparison, bool linked);
/// The plot, the table and the notes as one element, and as a page with no script.
std::string comparisonHtml(const Comparison& comparison);
std::string comparisonPage(const Comparison& comparison);

/// The cells that people see, under their headings.
std::vector<std::string> headingsOf(const Comparison& comparison);
std::vector<std::string> cellsOf(const Comparison& comparison, const Row& row);
/// Its place in the comparison, or why it has none.
std::string remarkOn(const Comparison& comparison, const Row& row);
/// As it can stand in XML, in an attribute too.
std::string escaped(std::string_view text);

}  // namespace ceras::explore
