#include "explore/exploration.hpp"

#include <algorithm>
#include <filesystem>

#include "support/process.hpp"
#include "support/text.hpp"
#include "tool/command_line.hpp"

namespace ceras::explore {
namespace {

/// A variant is skipped only if its forecast is over the budget by more than a forecast may be off.
constexpr double kForecastError = 1.03;
constexpr double kPrunedForecastError = 1.15;

/// A command has to work from any folder.
std::string anchored(const std::string& path) { return std::filesystem::absolute(path); }

/// Whatever goes wrong with one variant becomes its row's reason.
template <class Action>
void noteFailure(Row& row, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    row.failure = error.what();
  } catch (const std::bad_alloc&) {
    row.failure = "out of memory";
  } catch (const std::logic_error& error) {
    row.failure = fmt::format("internal error: {}", error.what());
  }
  row.status = Row::Failed;
}

}  // namespace

Exploration::Exploration(Question question, const std::string& folder, const Registry& registry,
                         Progress progress)
    : question_(std::move(question)),
      folder_(anchored(folder)),
      store_(folder),
      registry_(registry),
      progress_(std::move(progress)) {
  if (question_.axes.empty()) question_.axes = defaultAxes(question_, registry);
  variants_ = variantsOf(question_, registry);
  for (const Axis& axis : question_.axes) comparison_.keys.push_back(axis.key);
  comparison_.budgetMs = question_.budgetMs;
  comparison_.maxDrop = question_.maxDrop;
  plans_.resize(variants_.size());
  FileHashes hashes;
  Countdown countdown(progress_, "estimating the variants", static_cast<double>(variants_.size()));
  for (size_t i = 0; i < variants_.size(); ++i) {
    const Variant& variant = variants_[i];
    noteFailure(comparison_.rows.emplace_back(Row{variant.name, variant.model, variant.values}),
                [&] { plan(i, hashes); });
    countdown.advance();
  }
  comparison_.rank();
}

void Exploration::plan(size_t index, FileHashes& hashes) {
  const Variant& variant = variants_[index];
  Row& row = comparison_.rows[index];
  Plan& plan = plans_[index];
  if (!variant.failure.empty()) throw Error(variant.failure);
  std::vector<Setting> settings = variant.settings;
  settings.push_back({"--store", folder_, true});
  // The job comes from the words of its command, so that the two cannot differ.
  plan.job = jobOf(wordsOf(variant.model, settings), registry_.passes);
  plan.job.threads = question_.job.threads;
  for (Setting& setting : settings) {
    if (setting.isPath) setting.value = anchored(*setting.value);
  }
  row.command = shellCommand(wordsOf(anchored(variant.model), settings));

  OpenJob open(plan.job, registry_);
  if (question_.budgetMs && !open.target->isTimed())
    fail("{}: --budget-ms needs the target's clock_mhz, and a unit's macs_per_cycle",
         plan.job.target);
  plan.key = open.fingerprint(hashes);
  std::optional<Forecast> forecast = store_.forecast(plan.key);
  if (!forecast)
    store_.keep(plan.key, *(forecast = forecastOf(open, registry_, hashes, [](auto&) {})));
  plan.weights = forecast->weights;
  row.ms = forecast->ms;
  if (const std::optional<Json> report = store_.report(plan.key)) return take(index, *report);
  const double error = plan.job.prune ? kPrunedForecastError : kForecastError;
  if (row.ms && question_.budgetMs && *row.ms > *question_.budgetMs * error) {
    row.status = Row::Skipped;
    row.failure = fmt::format("an estimated {:.4g} ms is over the budget", *row.ms);
  }
}

void Exploration::take(size_t row, const Json& report) {
  comparison_.rows[row].read(report);
  comparison_.rows[row].link = Store::pageName(plans_[row].key);
}

std::optional<Optimized> Exploration::attempt(size_t row, const Optimized* twin,
                                              const Progress& progress) {
  const Plan& plan = plans_[row];
  std::optional<Optimized> done;
  noteFailure(comparison_.rows[row], [&] {
    done = twin ? optimizeLike(*twin, plan.job, registry_, Drawing::Inspected, progress)
                : optimize(plan.job, registry_, Drawing::Inspected, progress);
  });
  if (!done) return done;
  if (done->fingerprint != plan.key) fail("an input changed during the exploration; run it again");
  progress("keeping the result");
  store_.keep(*done);
  take(row, store_.report(plan.key).value());
  return done;
}

void Exploration::run(const Observer& observer, const std::function<void()>& onChange) {
  std::vector<Row>& rows = comparison_.rows;
  std::vector<size_t> pending;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].status == Row::Pending) pending.push_back(i);
  }
  std::ranges::stable_sort(pending, {}, [&](size_t i) { return rows[i].ms.value_or(0); });
  size_t started = 0;
  const auto runOne = [&](size_t row, const Optimized* twin) {
    const std::string title =
        fmt::format("{} of {} ({})", ++started, pending.size(), rows[row].name);
    return attempt(row, twin,
                   [&](const std::string& activity) { progress_(title + ", " + activity); });
  };
  for (const size_t first : pending) {
    if (rows[first].status != Row::Pending) continue;
    std::optional<Optimized> done = runOne(first, nullptr);
    for (const size_t other : pending) {
      if (!done || rows[other].status != Row::Pending ||
          plans_[other].weights != plans_[first].weights)
        continue;
      if (std::optional<Optimized> like = runOne(other, &*done); like && observer)
        observer(other, *like);
    }
    if (done && observer) observer(first, *done);
    comparison_.rank();
    onChange();
  }
}

}  // namespace ceras::explore
