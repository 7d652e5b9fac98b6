#include "explore/comparison.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace ceras::explore {
namespace {

std::optional<Json> partOf(const std::optional<Json>& parent, std::string_view key) {
  const std::optional<Json> part = parent ? parent->find(key) : std::nullopt;
  return part && !part->isNull() ? part : std::nullopt;
}

std::optional<double> numberAt(const std::optional<Json>& parent, std::string_view key) {
  const std::optional<Json> part = partOf(parent, key);
  return part ? std::optional(part->real()) : std::nullopt;
}

bool isOfLabels(const std::string& metric) { return metric != "agreement" && metric != "noise"; }

}  // namespace

void Row::read(const Json& report) {
  const std::optional<Json> problem = partOf(report, "failure");
  status = problem ? Failed : Measured;
  failure = problem ? problem->text() : "";
  for (const Json& warning : report.at("warnings").array()) warnings.push_back(warning.text());
  if (const auto own = numberAt(partOf(partOf(report, "placement"), "estimate"), "total_ms"))
    ms = own;
  macs = report.at("after").at("macs").real();
  weightBytes = report.at("stored_bytes").real();
  if (const auto packed = numberAt(partOf(report, "quantization"), "weight_bytes"))
    weightBytes = packed;
  const std::optional<Json> measured = partOf(report, "accuracy");
  if (!measured) return;
  samples = measured->at("samples").integer();
  const std::optional<Json> judge = partOf(measured, "judged_by");
  metric = judge ? judge->text() : "noise";
  source = isOfLabels(metric) ? measured->at("before").real() : 100;
  accuracy = isOfLabels(metric) ? measured->at("after").real()
             : judge            ? measured->at("agreement").real()
                                : 100 - numberAt(partOf(report, "loss"), "points").value_or(0);
  if (const std::optional<Json> drops = partOf(measured, "drop_interval"))
    interval = {{source - drops->array().at(1).real(), source - drops->array().at(0).real()}};
}

const char* Row::statusText() const {
  return std::array{"pending", "measured", "skipped", "failed"}.at(status);
}

bool Comparison::isRanked(const Row& row) const {
  return row.status == Row::Measured && row.accuracy && row.metric == metric;
}

void Comparison::rank() {
  metric.clear();
  for (const Row& row : rows) {
    if (row.status == Row::Measured && row.accuracy &&
        (metric.empty() || (!isOfLabels(metric) && isOfLabels(row.metric))))
      metric = row.metric;
  }
  std::vector<Row*> ranked;
  for (Row& row : rows) {
    row.isPareto = false;
    if (isRanked(row)) ranked.push_back(&row);
  }
  isTimed = std::ranges::all_of(ranked, [](const Row* row) { return row->ms.has_value(); }) &&
            std::ranges::any_of(rows, [](const Row& row) { return row.ms.has_value(); });
  std::ranges::stable_sort(ranked, {}, [&](const Row* row) {
    return std::tuple(costOf(*row), -*row->accuracy, row->weightBytes);
  });
  source = 0;
  for (const Row* row : ranked) source = std::max(source, row->source);
  best.reset();
  const Row* last = nullptr;
  for (Row* row : ranked) {
    const bool isTie = last && costOf(*last) == costOf(*row) && last->accuracy == row->accuracy;
    row->isPareto = !last || row->accuracy > last->accuracy || isTie;
    if (!row->isPareto || isTie) continue;
    last = row;
    const bool meets = (!budgetMs || row->ms.value_or(INFINITY) <= *budgetMs) &&
                       !Loss{.points = source - *row->accuracy}.exceeds(maxDrop.value_or(INFINITY));
    if (meets && (!best || budgetMs || !maxDrop)) best = row - rows.data();
  }
  if (std::ranges::count(rows, Row::Pending, &Row::status) > 0) best.reset();
}

std::string Comparison::metricName() const {
  const auto* task = std::ranges::find(kTasks, metric, &TaskNames::key);
  return task != kTasks.end()    ? fmt::format("{} (%)", task->metric)
         : metric == "agreement" ? "agreement (%)"
         : metric == "noise"     ? "variation kept (%)"
                                 : "accuracy";
}

std::string Comparison::goal() const {
  const std::string drop = maxDrop ? fmt::format(" that loses at most {} points", *maxDrop) : "";
  return budgetMs  ? fmt::format("the most accurate within {} ms{}", *budgetMs, drop)
         : maxDrop ? "the fastest" + drop
                   : "the most accurate";
}

std::vector<std::string> Comparison::notes() const {
  std::vector<std::string> notes;
  const auto first = std::ranges::find_if(rows, [&](const Row& row) { return isRanked(row); });
  if (first == rows.end()) return notes;
  notes.emplace_back(isTimed ? "The times are estimates from the target's schedule."
                             : "The cost is in MACs, since there is no target with a clock.");
  if (isOfLabels(metric)) {
    notes.push_back(
        fmt::format("The source has {:.2f}. An interval is that of the change from the "
                    "source, at 95%.",
                    source));
  } else {
    notes.emplace_back("With no labels to go by, each variant is compared with its own source.");
    if (std::ranges::any_of(rows, [&](const Row& row) { return row.model != first->model; }))
      notes.emplace_back("That does not tell which of the models is more accurate.");
  }
  if (best) {
    notes.push_back(fmt::format(
        "The winner was chosen on the {}, so its figure is optimistic; confirm it on others.",
        counted(rows[*best].samples, "sample")));
  }
  return notes;
}

}  // namespace ceras::explore
