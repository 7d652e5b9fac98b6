// TopK and NonMaxSuppression turn the least rounding of their scores into another order or another
// count. So where two models differ behind one, they are compared on either side of it.
#pragma once

#include "verify/check_model.hpp"
#include "verify/compare.hpp"

namespace ceras {

/// A run of `after` in float64, in which each such layer gives what it gives in `before`. Absent if
/// the two share none, or if the operands of one differ by more than the tolerance.
std::optional<ModelRun> runSelectingAlike(const Graph& before, const Graph& after,
                                          const std::vector<Sample>& samples,
                                          const Tolerance& tolerance);

}  // namespace ceras
