// The vectorized kernels on float32. On x86-64 there is a copy for each vector width that the
// compiler's flags do not already settle. -DCERAS_LANES=4, 8 or 16 asks for one of that width.
#include "targets.hpp"
#include "vectorized.hpp"

#if !defined(CERAS_LANES) && defined(__AVX512F__)
#define CERAS_LANES 16
#elif !defined(CERAS_LANES) && defined(__AVX2__) && defined(__FMA__)
#define CERAS_LANES 8
#elif !defined(CERAS_LANES)
#define CERAS_LANES 4
#if defined(__x86_64__)
#define CERAS_DISPATCH
#endif
#endif

namespace ceras::kernels {
namespace {

namespace as_compiled {
using Real = float;
constexpr int kLanes = CERAS_LANES;
#if defined(__aarch64__) || CERAS_LANES == 16
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif
#include "simd.hpp"
}  // namespace as_compiled

#if defined(CERAS_DISPATCH)
CERAS_BEGIN_TARGET("avx2,fma")
namespace avx2 {
using Real = float;
constexpr int kLanes = 8;
constexpr int kRegisters = 16;
#include "simd.hpp"
}  // namespace avx2
CERAS_END_TARGET
#endif

#if defined(CERAS_DISPATCH) && !defined(CERAS_WITHOUT_AVX512)
CERAS_BEGIN_TARGET("avx512f,avx512dq,avx512vl,avx2,fma")
namespace avx512 {
using Real = float;
constexpr int kLanes = 16;
constexpr int kRegisters = 32;
#include "simd.hpp"
}  // namespace avx512
CERAS_END_TARGET
#endif

}  // namespace

const Vectorized<float>& vectorized(float /*type*/) {
#if defined(CERAS_DISPATCH) && !defined(CERAS_WITHOUT_AVX512)
  if (cpuLevel() >= Level::Avx512) return avx512::kKernels;
#endif
#if defined(CERAS_DISPATCH)
  if (cpuLevel() >= Level::Avx2) return avx2::kKernels;
#endif
  return as_compiled::kKernels;
}

}  // namespace ceras::kernels
