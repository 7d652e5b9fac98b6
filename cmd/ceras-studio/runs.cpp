#include "runs.hpp"

#include "support/text.hpp"

namespace ceras::studio {

int64_t Runs::add(Run run, const std::string& title) {
  run.row.read(Json::parse(jsonLine(run.view["report"])));
  run.row.name = fmt::format("{}: {}", ++count_, title);
  run.row.model = run.request.job().input;
  run.row.link = fmt::format("#run-{}", count_);
  return runs_.emplace(count_, std::move(run)).first->first;
}

const Run& Runs::at(int64_t number) const {
  if (!runs_.contains(number)) fail("another tab has cleared this run; reload the page");
  return runs_.at(number);
}

void Runs::noteExploration(explore::Comparison comparison) {
  explored_ = std::move(comparison);
  std::erase_if(explored_.rows, [](const explore::Row& row) {
    return !row.link.empty() || row.status == explore::Row::Pending;
  });
}

void Runs::clear() {
  runs_.clear();
  explored_ = {};
}

std::string Runs::html() const {
  explore::Comparison comparison = explored_;
  std::vector<explore::Row> rows;
  const Job* latest = nullptr;
  for (const auto& entry : runs_) {
    if (entry.second.row.accuracy) latest = &entry.second.request.job();
  }
  for (const auto& [number, run] : runs_) {
    explore::Row& row = rows.emplace_back(run.row);
    const Job& job = run.request.job();
    if (row.accuracy && (job.samples != latest->samples || job.labels != latest->labels)) {
      row.status = explore::Row::Skipped;
      row.failure = "it was measured on other samples";
    }
  }
  comparison.rows.insert(comparison.rows.begin(), rows.begin(), rows.end());
  comparison.rank();
  return comparison.rows.empty() ? "" : comparisonHtml(comparison);
}

}  // namespace ceras::studio
