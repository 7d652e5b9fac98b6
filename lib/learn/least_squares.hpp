// Refits one layer by ridge least squares, and keeps as much of that as helps on validation
// samples.
#pragma once

#include <Eigen/Core>

#include "learn/effort.hpp"
#include "learn/windows.hpp"
#include "support/parallel.hpp"

namespace ceras::learn {

struct Fit {
  /// What the inputs of some consecutive columns of one group are like.
  struct Part {
    int64_t group;
    /// The columns, from the one whose input varies least to the one whose input varies most.
    Ints columns;
    /// In that order: the inputs' means, and the lower Cholesky factor of their damped covariance.
    Eigen::VectorXd means;
    Eigen::MatrixXf factor;
    /// The columns whose input was always 0.
    Ints silent;
  };

  Filters filters;
  /// Whether they differ from the layer's own.
  bool changed = false;
  /// Empty if the layer saw no finite data.
  std::vector<Part> parts;
};

/// Estimates of the time that a refit's steps take, in multiply-accumulates of the kernels.
struct RefitWork {
  /// `positions` are those of the layer's result, in all batches.
  RefitWork(const Filters& filters, double positions, Effort effort);
  double total() const { return moments + factor + solution + trial; }

  double moments;
  double factor;
  double solution;
  double trial;
};

Fit refit(const Node& layer, Filters filters, const Examples& fitted, const Examples& validation,
          Effort effort, const Workers& workers);

}  // namespace ceras::learn
