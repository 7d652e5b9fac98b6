// Finds the factors for channels with which rounding hurts least. The harm is a convex function of
// their logarithms, once each maximum is softened to a norm.
#pragma once

#include <Eigen/Core>

#include "analysis/filters.hpp"
#include "quant/harm.hpp"

namespace ceras::quant {

class Balance {
 public:
  /// Each list has the index of one factor for each channel, which takes the product of them all.
  using Factors = std::vector<std::vector<size_t>>;

  Balance(size_t count, const Arithmetic& arithmetic);

  /// A tensor that is rounded.
  void addGrid(Factors factors, const Profile& profile);
  /// A layer whose weights are. A profile that is not by its inputs or outputs counts as even.
  void addWeights(const analysis::Filters& filters, Factors in, const Profile& input, Factors out,
                  const Profile& output);
  void fix(size_t factor) {
    least_[static_cast<int64_t>(factor)] = most_[static_cast<int64_t>(factor)] = 1;
  }
  void limit(size_t factor, double most);

  std::vector<double> settle();

 private:
  using Array = Eigen::ArrayXd;
  struct GridTerm {
    Factors factors;
    /// How far each channel reaches above and below 0, to the power of the norm.
    Array above;
    Array below;
    Array gains;
  };
  struct WeightTerm {
    Factors in;
    Factors out;
    int64_t groups;
    /// [input of the group, output]: the largest weight, to the power of the norm.
    Eigen::MatrixXd peaks;
    /// Of each input, times the taps that read it.
    Array variances;
    Array gains;
  };

  Array valuesOf(const Factors& factors, int64_t count) const;
  /// Notes how much the harm rises and falls with the logarithm of each factor.
  void pull(const Factors& factors, const Array& rise, const Array& fall);
  void pull(const GridTerm& term);
  void pull(const WeightTerm& term);

  const Arithmetic& arithmetic_;
  std::vector<GridTerm> grids_;
  std::vector<WeightTerm> weights_;
  Array values_;
  Array least_;
  Array most_;
  Array rise_;
  Array fall_;
};

}  // namespace ceras::quant
