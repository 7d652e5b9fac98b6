// Compares the outputs of two graphs that have run on the same samples.
#pragma once

#include "verify/check_model.hpp"

namespace ceras {

/// It refers to all of its arguments.
class RunComparison {
 public:
  RunComparison(const Graph& before, const ModelRun& want, const Graph& after, const ModelRun& got,
                const std::vector<Sample>& samples);

  /// Absent if either run lacks the output. A difference is confirmed in float64, since a deep
  /// model can amplify the evaluator's own rounding. Throws CheckFailed if only the second graph
  /// refuses the samples.
  std::optional<Discrepancy> of(size_t output);

 private:
  const Graph& before_;
  const ModelRun& want_;
  const Graph& after_;
  const ModelRun& got_;
  const std::vector<Sample>& samples_;
  Tolerance tolerance_;
  std::optional<ModelRun> wideWant_;
  std::optional<ModelRun> wideGot_;
};

}  // namespace ceras
