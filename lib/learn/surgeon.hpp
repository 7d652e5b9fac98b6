// Optimal Brain Surgeon on one layer's input channels: the error that is left when some go and the
// others stand in for them as well as they can.
#pragma once

#include <map>

#include "learn/moments.hpp"

namespace ceras::learn {

class Surgeon {
 public:
  struct Subject {
    Filters filters;
    /// For each input channel: a name, which those that go together share.
    Ints names;
    /// Those that cannot go, and so should take the weights of their duplicates.
    std::vector<bool> stay;
    /// For each output: what an error of variance 1 costs.
    std::vector<double> gains;
  };

  /// The moments are sums over so many positions.
  Surgeon(Subject subject, std::vector<Moments> moments, double positions, const Workers& workers);

  /// For each name that is left: the cost of the error without its channels. It is infinite if
  /// there were no finite data.
  const std::map<int64_t, double>& costs();
  /// Names that it does not have are ignored.
  void remove(const Ints& names);
  /// An error in that output no longer matters.
  void ignoreOutput(int64_t output);
  /// With the weights of the removed channels at 0.
  Filters filters() const { return without({}).filters; }

  struct Trial {
    Filters filters;
    double cost = 0;
  };
  /// What remove() would give, and add to the error.
  Trial without(const Ints& names) const;

 private:
  /// Some consecutive columns of one group, which are taken to know nothing of the others.
  struct Part {
    int64_t firstRow;
    int64_t firstColumn;
    Eigen::VectorXd means;
    /// Of the damped covariance; empty if there is none.
    Eigen::MatrixXd inverse;
    Eigen::MatrixXd weights;
    std::map<int64_t, Ints> columns;
  };

  Part partFor(Moments moments, double positions, const Workers& workers) const;
  void mergeDuplicates(const Moments& moments);

  double costOf(const Part& part, const Ints& columns) const;

  Subject subject_;
  std::vector<Part> parts_;
  std::optional<std::map<int64_t, double>> costs_;
};

}  // namespace ceras::learn
