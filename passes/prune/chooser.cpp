#include "prune/chooser.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "learn/refit.hpp"
#include "learn/sensitivity.hpp"
#include "prune/trials.hpp"

namespace ceras::pruning {
namespace {

using analysis::Filters;

/// The most columns that are inverted together, so that all inverses fit their share of the memory.
int64_t sideFor(const std::vector<const Node*>& readers) {
  constexpr double kMostBytes = 0x1p29;
  const auto bytesWith = [&](int64_t side) {
    double bytes = 0;
    for (const Node* layer : readers) {
      const Filters filters = Filters::of(*layer);
      bytes += static_cast<double>(filters.groups * filters.width() *
                                   std::min(filters.width(), side) * 8);
    }
    return bytes;
  };
  int64_t side = learn::kMostColumns;
  while (side > 72 && bytesWith(side) > kMostBytes) side /= 2;
  return side;
}

/// What an error of variance 1 costs in each output, such that one as large as the results costs 1.
/// A quiet channel may matter most, so each counts by its gain.
std::vector<double> gainsOf(const learn::Profile& profile, int64_t outputs, bool isByChannel) {
  constexpr double kEvenShare = 0.02;  // For those that the few probes have missed.
  double harm = 0;
  double variance = 0;
  for (const learn::ChannelProfile& channel : profile) {
    harm += channel.gain * channel.variance;
    variance += channel.variance;
  }
  if (!isByChannel) variance *= static_cast<double>(outputs) / static_cast<double>(profile.size());
  std::vector<double> gains(outputs, variance > 0 ? 1 / variance : 1);
  for (int64_t i = 0; isByChannel && harm > 0 && i < outputs; ++i)
    gains[i] = std::lerp(profile[i].gain / harm, gains[i], kEvenShare);
  return gains;
}

}  // namespace

Chooser::Chooser(const Model& model, const analysis::ChannelTies& ties, Ledger& ledger,
                 int64_t multiple, const learn::Calibration& calibration)
    : ties_(ties),
      ledger_(ledger),
      multiple_(multiple),
      workers_(calibration.workers()),
      costs_(ties.size()),
      harms_(ledger.families().size(), 1) {
  const auto canGo = [&](int64_t tie) { return ties.reasons[tie].empty(); };
  for (const GraphNode* layer : ties.layers) {
    if (ties.isReader(*layer) && std::ranges::any_of(ties.of(layer->input(0))->ties, canGo))
      readers_.push_back(layer);
  }
  measure(model, calibration);
  updateCosts();
  measureHarms(Trials(model, calibration));
}

void Chooser::measure(const Model& model, const learn::Calibration& calibration) {
  Values results;
  std::vector<learn::RefitTask> tasks;
  for (const Node* layer : readers_) {
    results.push_back(layer->output());
    tasks.push_back({layer, layer->output(), [layer] { return Filters::of(*layer); }});
  }
  const learn::Profiles profiles = learn::profilesOf(model, results, calibration);
  const int64_t side = sideFor(readers_);
  learn::visitInOrder(
      model, model, tasks, calibration, "measuring what each channel adds",
      [&](size_t index, const learn::Examples& fitted, const learn::Examples&,
          const Workers& workers, const Workers&) {
        const Node& layer = *readers_[index];
        learn::Surgeon::Subject subject{Filters::of(layer), ties_.of(layer.input(0))->ties};
        for (const int64_t tie : subject.names) subject.stay.push_back(!ties_.reasons[tie].empty());
        subject.gains = gainsOf(profiles.at(layer.output()), subject.filters.outputs,
                                ties_.of(layer.output())->axis == 1);
        const Filters filters = subject.filters;
        learn::Windows windows(layer, filters, fitted,
                               std::max<int64_t>(32 * std::min(filters.width(), side), 16384));
        std::vector<learn::Moments> moments =
            learn::momentsOf(windows, filters, side, workers.part(0.5));
        surgeons_.emplace_back(std::move(subject), std::move(moments),
                               static_cast<double>(windows.size()), workers.part(0.5));
      });
}

/// A trial takes the cheapest ties, until their errors are large enough to measure.
Ints Chooser::tiesToTry(size_t family) const {
  constexpr double kEnoughCost = 0.02;
  Ints ties = ranked(family);
  size_t count = 0;
  for (double cost = 0;
       count + 1 < ties.size() && cost < kEnoughCost && std::isfinite(costs_[ties[count]]);)
    cost += costs_[ties[count++]];
  ties.resize(count);
  return ties;
}

void Chooser::measureHarms(const Trials& trials) {
  // In a very deep model, neighbours share a trial.
  constexpr size_t kMostTrials = 128;
  const size_t families = harms_.size();
  const size_t each = (families + kMostTrials - 1) / kMostTrials;
  Countdown countdown(workers_.progress, "measuring what an error costs",
                      static_cast<double>(families));
  std::vector<double> known;
  for (size_t first = 0; first < families; first += each) {
    const size_t count = std::min(each, families - first);
    Ints ties;
    for (size_t family = first; family < first + count; ++family)
      std::ranges::copy(tiesToTry(family), std::back_inserter(ties));
    std::map<const Node*, Filters> filters;
    double cost = 0;
    for (size_t i = 0; i < surgeons_.size(); ++i) {
      const auto& own = surgeons_[i].costs();
      if (std::ranges::none_of(ties, [&](int64_t tie) { return own.contains(tie); })) continue;
      learn::Surgeon::Trial trial = surgeons_[i].without(ties);
      cost += trial.cost;
      filters.emplace(readers_[i], std::move(trial.filters));
    }
    constexpr double kRounding = 1e-8;
    const double harm = cost > kRounding ? trials.harmOf(filters) / cost : NAN;
    if (std::isfinite(harm)) known.push_back(harm);
    std::fill_n(&harms_[first], count, harm);
    countdown.advance(static_cast<double>(count));
  }
  // What could not be measured is taken to be as bad as the worst, and nothing to be harmless.
  const double worst = known.empty() ? 0 : std::ranges::max(known);
  for (double& harm : harms_)
    harm = worst > 0 ? std::isfinite(harm) ? std::max(harm, 1e-4 * worst) : worst : 1;
}

void Chooser::updateCosts() {
  parallelFor(surgeons_.size(), workers_.threads, [&](size_t i, int) { surgeons_[i].costs(); });
  std::ranges::fill(costs_, 0);
  for (learn::Surgeon& surgeon : surgeons_) {
    for (const auto& [tie, cost] : surgeon.costs())
      costs_[tie] += std::isnan(cost) ? INFINITY : cost;
  }
}

Ints Chooser::ranked(size_t family) const {
  Ints ties = ledger_.families()[family];
  std::ranges::stable_sort(ties, {}, [&](int64_t tie) { return costs_[tie]; });
  return ties;
}

/// Down to the next multiple. A wide layer may lose a few more at once, if they cost about the
/// same.
std::optional<Chooser::Move> Chooser::moveIn(size_t family, double excess) const {
  constexpr int64_t kShareAtOnce = 48;
  constexpr double kAlike = 1.2;
  const Ints ties = ranked(family);
  const auto size = std::ssize(ties);
  if (size == 0) return std::nullopt;
  int64_t count = (size - 1) % multiple_ + 1;
  std::optional<double> saving = ledger_.savingOf(family, count);
  if (!(saving > 0) || !std::isfinite(costs_[ties[count - 1]])) return std::nullopt;
  while (multiple_ == 1 && count < size / kShareAtOnce && *saving < excess &&
         costs_[ties[count]] <= kAlike * costs_[ties[0]] && ledger_.savingOf(family, count + 1))
    saving = ledger_.savingOf(family, ++count);
  double cost = 0;
  for (const int64_t tie : std::span(ties).first(count)) cost += costs_[tie];
  return Move{family, count, harms_[family] * cost / *saving};
}

void Chooser::remove(size_t family, const Ints& ties) {
  ledger_.remove(family, ties);
  parallelFor(surgeons_.size(), workers_.threads, [&](size_t i, int) {
    surgeons_[i].remove(ties);
    const Ints& outputs = ties_.of(readers_[i]->output())->ties;
    for (int64_t row = 0; row < std::ssize(outputs); ++row) {
      if (std::ranges::count(ties, outputs[row]) > 0) surgeons_[i].ignoreOutput(row);
    }
  });
}

bool Chooser::cutTo(double goal) {
  Countdown countdown(workers_.progress, "choosing channels", ledger_.total() - goal);
  while (ledger_.total() > goal) {
    updateCosts();
    std::optional<Move> best;
    for (size_t family = 0; family < ledger_.families().size(); ++family) {
      const std::optional<Move> move = moveIn(family, ledger_.total() - goal);
      if (move && (!best || move->ratio < best->ratio)) best = move;
    }
    if (!best) return false;
    const double before = ledger_.total();
    // Of a whole multiple, two may be cheap only because each can stand in for the other.
    const int64_t atOnce = multiple_ == 1 ? best->count : std::max<int64_t>(multiple_ / 8, 1);
    for (int64_t left = best->count; left > 0; left -= atOnce) {
      if (left < best->count) updateCosts();
      Ints ties = ranked(best->family);
      ties.resize(std::min(left, atOnce));
      remove(best->family, ties);
    }
    countdown.advance(before - std::max(ledger_.total(), goal));
  }
  return true;
}

std::map<const Node*, Filters> Chooser::filters() const {
  std::map<const Node*, Filters> filters;
  for (size_t i = 0; i < readers_.size(); ++i) filters.emplace(readers_[i], surgeons_[i].filters());
  return filters;
}

}  // namespace ceras::pruning
