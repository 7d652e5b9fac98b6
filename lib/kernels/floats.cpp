// The vectorized kernels on float32. On x86-64 there is a copy for each vector width that the
// compiler's flags do not already settle. -DCERAS_LANES=4, 8 or 16 asks for one of that width.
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

// These put the functions between them under a target's instruction set.
#define CERAS_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define CERAS_BEGIN_TARGET(features) \
  CERAS_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define CERAS_END_TARGET CERAS_PRAGMA(clang attribute pop)
#else
#define CERAS_BEGIN_TARGET(features) \
  CERAS_PRAGMA(GCC push_options) CERAS_PRAGMA(GCC target(features))
#define CERAS_END_TARGET CERAS_PRAGMA(GCC pop_options)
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
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return avx512::kKernels;
#endif
#if defined(CERAS_DISPATCH)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2::kKernels;
#endif
  return as_compiled::kKernels;
}

}  // namespace ceras::kernels
