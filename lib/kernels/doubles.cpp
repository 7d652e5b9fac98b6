// The vectorized kernels on float64. There is one copy, so that every CPU gives the same bytes.
#include "vectorized.hpp"

namespace ceras::kernels {
namespace {
namespace doubles {

using Real = double;
constexpr int kLanes = 2;
constexpr int kRegisters = 16;
#include "simd.hpp"

}  // namespace doubles
}  // namespace

const Vectorized<double>& vectorized(double /*type*/) { return doubles::kKernels; }

}  // namespace ceras::kernels
