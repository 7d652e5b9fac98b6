#include "learn/cholesky.hpp"

#include <cmath>

#include <Eigen/Cholesky>

#include "support/checked.hpp"

namespace ceras::learn {

using Eigen::MatrixXd;

bool factorInPlace(MatrixXd& matrix, const Workers& workers) {
  const int64_t size = matrix.rows();
  const auto shareAfter = [&](int64_t done) {
    return std::pow(static_cast<double>(size - done) / static_cast<double>(size), 3);
  };
  for (int64_t first = 0; first < size; first += kEigenBlock) {
    const int64_t end = std::min(first + kEigenBlock, size);
    Eigen::Ref<MatrixXd> corner = matrix.block(first, first, end - first, end - first);
    const Eigen::LLT<Eigen::Ref<MatrixXd>> cholesky(corner);
    if (cholesky.info() != Eigen::Success) return false;
    auto below = matrix.block(end, first, size - end, end - first);
    cholesky.matrixU().solveInPlace<Eigen::OnTheRight>(below);
    workers.part(shareAfter(first) - shareAfter(end))
        .forEach(ceilDiv(size - end, kEigenBlock), [&](int64_t block, int) {
          const int64_t rest = size - end - block * kEigenBlock;
          const int64_t count = std::min(kEigenBlock, rest);
          matrix.block(size - rest, size - rest, rest, count).noalias() -=
              below.bottomRows(rest) * below.middleRows(block * kEigenBlock, count).transpose();
        });
  }
  return true;
}

bool invertInPlace(MatrixXd& matrix, const Workers& workers) {
  if (!factorInPlace(matrix, workers.part(1.0 / 3))) return false;
  // From its diagonal down, a block of columns depends only on the factor's corner from there on.
  const int64_t size = matrix.rows();
  MatrixXd inverse = MatrixXd::Identity(size, size);
  workers.part(2.0 / 3).forEach(ceilDiv(size, kEigenBlock), [&](int64_t block, int) {
    const int64_t first = block * kEigenBlock;
    const int64_t rest = size - first;
    auto columns = inverse.block(first, first, rest, std::min(kEigenBlock, rest));
    const auto corner = matrix.bottomRightCorner(rest, rest).triangularView<Eigen::Lower>();
    corner.solveInPlace(columns);
    corner.transpose().solveInPlace(columns);
  });
  matrix = inverse.selfadjointView<Eigen::Lower>();
  return true;
}

}  // namespace ceras::learn
