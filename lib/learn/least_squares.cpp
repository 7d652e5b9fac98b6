#include "learn/least_squares.hpp"

#include <algorithm>

#include "learn/cholesky.hpp"
#include "learn/moments.hpp"
#include "ops/common.hpp"
#include "support/parallel.hpp"

namespace ceras::learn {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// The most columns that are solved together.
int64_t sideFor(const Filters& filters, Effort effort) {
  constexpr int64_t kQuickColumns = 576;
  return std::min(filters.width(), effort == Effort::Quick ? kQuickColumns : kMostColumns);
}

/// With 64 positions for each unknown, a fit's error is within 2% of the best possible.
int64_t enoughPositions(const Filters& filters, Effort effort) {
  constexpr int64_t kLeast = 16384;
  if (effort == Effort::Thorough) return std::max(64 * filters.width(), kLeast);
  return filters.width() > sideFor(filters, effort) ? kLeast / 2 : kLeast;
}

/// Solves for one part's change of the weights, and adds `share` of it to `change`. The ridge pulls
/// toward the present weights, the harder the fewer positions there are for each unknown.
std::optional<Fit::Part> solve(Moments moments, double positions, double share, Filters& change,
                               VectorXd& shifts, const RefitWork& work, const Workers& workers) {
  const int64_t size = moments.gram.rows();
  const int64_t outputs = moments.residuals.size();
  if (!moments.gram.diagonal().allFinite() || !moments.cross.allFinite()) return std::nullopt;
  const double centring = change.takesBias ? 1 / positions : 0;
  const VectorXd means = moments.cross.row(0).transpose() * centring;
  const VectorXd variances = moments.gram.diagonal() / positions - means.cwiseAbs2();
  const double energy = moments.gram.diagonal().mean() / positions;
  const double ridge =
      (0.001 + 0.05 * static_cast<double>(size) / positions) * (energy > 0 ? energy : 1);

  Ints order = ops::indexRange(size);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return variances[a] < variances[b]; });
  Fit::Part part{moments.group, order, VectorXd(size)};
  MatrixXd covariance = MatrixXd::Zero(size, size);
  MatrixXd steps(size, outputs);
  for (int64_t j = 0; j < size; ++j) {
    part.columns[j] += moments.firstColumn;
    part.means[j] = means[order[j]];
    if (moments.gram(order[j], order[j]) == 0) part.silent.push_back(part.columns[j]);
    for (int64_t i = j; i < size; ++i) {
      covariance(i, j) =
          moments.gram(std::max(order[i], order[j]), std::min(order[i], order[j])) / positions -
          means[order[i]] * part.means[j];
    }
    covariance(j, j) += ridge;
    steps.row(j) =
        (moments.cross.col(order[j]).tail(outputs) - moments.residuals * part.means[j]) / positions;
  }
  moments.gram = {};
  if (!factorInPlace(covariance, workers.part(work.factor / work.total()))) return std::nullopt;
  workers.part(work.solution / work.total())
      .forEach(ceilDiv(outputs, kEigenBlock), [&](int64_t block, int) {
        auto own = steps.middleCols(block * kEigenBlock,
                                    std::min(kEigenBlock, outputs - block * kEigenBlock));
        covariance.triangularView<Eigen::Lower>().solveInPlace(own);
        covariance.triangularView<Eigen::Lower>().transpose().solveInPlace(own);
      });
  part.factor = covariance.cast<float>().triangularView<Eigen::Lower>();

  shifts = share * (moments.residuals * centring - steps.transpose() * part.means);
  for (int64_t row = 0; row < outputs; ++row) {
    float* weights = &change.rows[(moments.group * outputs + row) * change.width()];
    for (int64_t j = 0; j < size; ++j)
      weights[part.columns[j]] = static_cast<float>(share * steps(j, row));
  }
  return part;
}

}  // namespace

RefitWork::RefitWork(const Filters& filters, double positions, Effort effort) {
  // Eigen's float64, on any processor's instructions, beside the kernels' float32.
  constexpr double kSlower = 10;
  const auto weights = static_cast<double>(filters.rows.size());
  const auto columns = static_cast<double>(filters.groups * filters.width());
  const auto side = static_cast<double>(sideFor(filters, effort));
  positions = std::min(positions, static_cast<double>(enoughPositions(filters, effort)));
  moments = positions * (columns * side / 2 + 2 * weights);
  factor = kSlower * columns * side * side / 6;
  solution = kSlower * weights * side;
  trial = positions * weights / 2;
}

Fit refit(const Node& layer, Filters filters, const Examples& fitted, const Examples& validation,
          Effort effort, const Workers& workers) {
  Fit fit{std::move(filters)};
  Windows windows(layer, fit.filters, fitted, enoughPositions(fit.filters, effort));
  if (windows.size() == 0) return fit;
  const RefitWork work(fit.filters, static_cast<double>(windows.size()), effort);
  std::vector<Moments> moments = momentsOf(windows, fit.filters, sideFor(fit.filters, effort),
                                           workers.part(work.moments / work.total()));
  // The parts of one group are each solved as if the others stayed, so they share the step.
  const double share =
      static_cast<double>(fit.filters.groups) / static_cast<double>(moments.size());
  Filters change = fit.filters;
  std::fill(change.bias.begin(), change.bias.end(), 0);
  std::vector<std::optional<Fit::Part>> parts(moments.size());
  std::vector<VectorXd> shifts(moments.size());
  Workers ofAPart = workers.part(1 / static_cast<double>(parts.size()));
  if (parts.size() > 1) ofAPart.threads = 1;
  parallelFor(moments.size(), workers.threads, [&](size_t i, int) {
    parts[i] = solve(std::move(moments[i]), static_cast<double>(windows.size()), share, change,
                     shifts[i], work, ofAPart);
  });
  if (std::count(parts.begin(), parts.end(), std::nullopt) > 0) return fit;
  for (size_t i = 0; i < parts.size(); ++i) {
    const int64_t outputs = shifts[i].size();
    Eigen::Map<VectorXd>(&change.bias[parts[i]->group * outputs], outputs) += shifts[i];
    fit.parts.push_back(std::move(*parts[i]));
  }

  Windows unseen(layer, fit.filters, validation, enoughPositions(fit.filters, effort) / 4);
  if (unseen.size() == 0) return fit;
  const Eigen::Array4d sums =
      trial(unseen, fit.filters, change, workers.part(work.trial / work.total()));
  constexpr double kRounding = 1e-10;  // Below this share of the signal, nothing was lost.
  const double kept = std::min(sums[0] / sums[1], 1 / share);
  fit.changed = kept > 0 && sums[2] > kRounding * sums[3];
  if (!fit.changed) return fit;
  for (size_t i = 0; i < change.rows.size(); ++i)
    fit.filters.rows[i] += static_cast<float>(kept * change.rows[i]);
  for (size_t i = 0; i < change.bias.size(); ++i) fit.filters.bias[i] += kept * change.bias[i];
  return fit;
}

}  // namespace ceras::learn
