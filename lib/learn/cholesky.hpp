// Large symmetric matrices, on several threads. The results are the same for any number.
#pragma once

#include <Eigen/Core>

#include "support/parallel.hpp"

namespace ceras::learn {

/// So many columns make a block that Eigen multiplies at full speed.
inline constexpr int64_t kEigenBlock = 64;

/// Replaces the lower triangle by its Cholesky factor. Returns false unless it is positive
/// definite.
bool factorInPlace(Eigen::MatrixXd& matrix, const Workers& workers);
/// The same for the whole inverse.
bool invertInPlace(Eigen::MatrixXd& matrix, const Workers& workers);

}  // namespace ceras::learn
