// The sums over a layer's windows that least squares needs. They are the same for any number of
// threads, since each is added up by one thread in one order.
#pragma once

#include <Eigen/Core>

#include "learn/windows.hpp"
#include "support/parallel.hpp"

namespace ceras::learn {

/// A Gram matrix of so many columns takes 170 MB.
inline constexpr int64_t kMostColumns = 4608;

/// Of some consecutive columns x of one group's weights. The residual r is what the present weights
/// leave of the target.
struct Moments {
  int64_t group;
  int64_t firstColumn;
  /// The lower triangle of the sum of x x'.
  Eigen::MatrixXd gram;
  /// The sums of x' in the first row, and of r x' below.
  Eigen::MatrixXd cross;
  Eigen::VectorXd residuals;
};

/// One for each group, or several where it has more than `side` columns.
std::vector<Moments> momentsOf(Windows& windows, const Filters& filters, int64_t side,
                               const Workers& workers);

/// With a residual r and what a change of the weights adds, d: the sums of r d, d d and r r, and of
/// the squared target.
Eigen::Array4d trial(Windows& windows, const Filters& filters, const Filters& change,
                     const Workers& workers);

}  // namespace ceras::learn
