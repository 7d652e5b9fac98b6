#include "learn/surgeon.hpp"

#include <algorithm>
#include <cmath>

#include <Eigen/Cholesky>

#include "learn/cholesky.hpp"
#include "ops/common.hpp"
#include "support/checked.hpp"

namespace ceras::learn {

using Eigen::MatrixXd;
using Eigen::VectorXd;

Surgeon::Surgeon(Subject subject, std::vector<Moments> moments, double positions,
                 const Workers& workers)
    : subject_(std::move(subject)) {
  const double share = 1 / static_cast<double>(moments.size());
  for (Moments& own : moments) {
    mergeDuplicates(own);
    parts_.push_back(partFor(std::move(own), positions, workers.part(share)));
  }
}

/// The damping would leave a trace of an error, and a channel that is a multiple of another needs
/// none. So its weights move there at once.
void Surgeon::mergeDuplicates(const Moments& moments) {
  constexpr double kUnlike = 2e-6;
  Filters& filters = subject_.filters;
  const int64_t taps = filters.taps;
  const int64_t first = ceilDiv(moments.firstColumn, taps);
  const int64_t end = (moments.firstColumn + moments.gram.rows()) / taps;
  const auto dot = [&](int64_t a, int64_t b) {
    return moments.gram
        .block(std::max(a, b) * taps - moments.firstColumn,
               std::min(a, b) * taps - moments.firstColumn, taps, taps)
        .trace();
  };
  const int64_t offset = moments.group * filters.width() / taps;
  Ints order = ops::offsets(std::max<int64_t>(end - first, 0), 1, first);
  std::ranges::stable_sort(order, {}, [&](int64_t c) {
    return std::pair(!subject_.stay[offset + c], subject_.names[offset + c]);
  });
  const int64_t outputs = filters.outputs / filters.groups;
  std::vector<std::pair<int64_t, double>> originals;
  for (const int64_t channel : order) {
    const double energy = dot(channel, channel);
    if (!(energy > 0)) continue;
    const auto original = std::ranges::find_if(originals, [&](const auto& other) {
      return subject_.names[offset + other.first] != subject_.names[offset + channel] &&
             std::pow(dot(channel, other.first), 2) > (1 - kUnlike) * energy * other.second;
    });
    if (original == originals.end() || subject_.stay[offset + channel]) {
      originals.emplace_back(channel, energy);
      continue;
    }
    const auto ratio = static_cast<float>(dot(channel, original->first) / original->second);
    for (int64_t row = moments.group * outputs; row < (moments.group + 1) * outputs; ++row) {
      float* weights = &filters.rows[row * filters.width()];
      for (int64_t tap = 0; tap < taps; ++tap)
        weights[original->first * taps + tap] +=
            ratio * std::exchange(weights[channel * taps + tap], 0);
    }
  }
}

Surgeon::Part Surgeon::partFor(Moments moments, double positions, const Workers& workers) const {
  const Filters& filters = subject_.filters;
  const int64_t size = moments.gram.rows();
  const int64_t outputs = filters.outputs / filters.groups;
  Part part{moments.group * outputs, moments.firstColumn,
            moments.cross.row(0).transpose() * (filters.takesBias ? 1 / positions : 0)};
  part.weights = Eigen::Map<const Eigen::Matrix<float, -1, -1, Eigen::RowMajor>>(
                     filters.rows.data(), filters.outputs, filters.width())
                     .block(part.firstRow, part.firstColumn, outputs, size)
                     .cast<double>();
  for (int64_t column = 0; column < size; ++column)
    part.columns[subject_.names[filters.inputOf(part.firstRow, part.firstColumn + column)]]
        .push_back(column);

  MatrixXd& covariance = moments.gram;
  covariance /= positions;
  const VectorXd energies = covariance.diagonal();
  covariance.selfadjointView<Eigen::Lower>().rankUpdate(part.means, -1);
  // Each column is damped by its own variance, so that one that never varies costs nothing. The
  // rest is for the rounding of the sums.
  const double damping = 0.001 + 0.05 * static_cast<double>(size) / positions;
  covariance.diagonal().array() += damping * covariance.diagonal().array().max(0) +
                                   1e-5 * energies.array() +
                                   1e-12 * (energies.mean() > 0 ? energies.mean() : 1);
  if (energies.allFinite() && invertInPlace(covariance, workers))
    part.inverse = std::move(covariance);
  return part;
}

double Surgeon::costOf(const Part& part, const Ints& columns) const {
  if (part.inverse.size() == 0) return INFINITY;
  MatrixXd errors = part.weights(Eigen::all, columns).transpose();
  Eigen::LLT<MatrixXd>(part.inverse(columns, columns)).matrixL().solveInPlace(errors);
  return errors.colwise().squaredNorm().dot(
      Eigen::Map<const VectorXd>(&subject_.gains[part.firstRow], part.weights.rows()));
}

const std::map<int64_t, double>& Surgeon::costs() {
  if (costs_) return *costs_;
  std::map<int64_t, double>& costs = costs_.emplace();
  for (const Part& part : parts_) {
    for (const auto& [name, columns] : part.columns) costs[name] += costOf(part, columns);
  }
  return costs;
}

void Surgeon::remove(const Ints& names) {
  for (Part& part : parts_) {
    Ints columns;
    for (const int64_t name : names) {
      if (const auto own = part.columns.extract(name))
        std::ranges::copy(own.mapped(), std::back_inserter(columns));
    }
    if (columns.empty()) continue;
    const MatrixXd coupled = part.inverse(Eigen::all, columns);
    const MatrixXd step =
        Eigen::LLT<MatrixXd>(coupled(columns, Eigen::all)).solve(coupled.transpose());
    part.weights.noalias() -= MatrixXd(part.weights(Eigen::all, columns)) * step;
    part.inverse.noalias() -= coupled * step;
    part.weights(Eigen::all, columns).setZero();
    part.inverse(Eigen::all, columns).setZero();
    part.inverse(columns, Eigen::all).setZero();
    costs_.reset();
  }
}

void Surgeon::ignoreOutput(int64_t output) {
  subject_.gains[output] = 0;
  costs_.reset();
}

Surgeon::Trial Surgeon::without(const Ints& names) const {
  Trial trial{subject_.filters};
  Filters& filters = trial.filters;
  for (const Part& part : parts_) {
    Ints columns;
    for (const int64_t name : names) {
      if (part.columns.contains(name))
        std::ranges::copy(part.columns.at(name), std::back_inserter(columns));
    }
    MatrixXd now = part.weights;
    if (!columns.empty()) {
      trial.cost += costOf(part, columns);
      now.noalias() -= Eigen::LLT<MatrixXd>(part.inverse(columns, columns))
                           .solve(MatrixXd(part.weights(Eigen::all, columns)).transpose())
                           .transpose() *
                       MatrixXd(part.inverse(columns, Eigen::all));
      now(Eigen::all, columns).setZero();
    }
    for (int64_t row = 0; row < now.rows(); ++row) {
      float* weights = &filters.rows[(part.firstRow + row) * filters.width() + part.firstColumn];
      for (int64_t column = 0; column < now.cols(); ++column) {
        const auto weight = static_cast<float>(now(row, column));
        filters.bias[part.firstRow + row] +=
            (std::exchange(weights[column], weight) - weight) * part.means[column];
      }
    }
  }
  return trial;
}

}  // namespace ceras::learn
