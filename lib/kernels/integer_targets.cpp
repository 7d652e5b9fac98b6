// The copies of the integer kernels. Each has the types of integer_vectors.hpp, then what only its
// instruction set can say, and then the code that all share.
#include <cstring>
#include <tuple>

#include "integer_layout.hpp"
#include "rounding.hpp"
#include "targets.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

// GCC's own intrinsics start from vectors that they leave undefined on purpose.
#if !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wpsabi"
#endif

namespace ceras::kernels {
namespace {

// clang-format off
namespace integers_base {
constexpr int kLanes = 4;
#include "integer_vectors.hpp"
#if defined(__x86_64__)
#include "integer_sse2.hpp"
#elif defined(__ARM_NEON)
#include "integer_neon.hpp"
#else
#include "integer_portable.hpp"
#endif
/// Stands where the other copies have a faster way to end sums, and their own depthwise kernels.
struct Shortcut {
  static constexpr bool kExists = false;
};
#include "integer_shared.hpp"
}  // namespace integers_base

#if defined(__x86_64__)
CERAS_BEGIN_TARGET("avx2,fma")
namespace integers_avx2 {
constexpr int kLanes = 8;
#include "integer_vectors.hpp"
#include "integer_avx2.hpp"
#include "integer_avx2_shortcut.hpp"
#include "integer_shared.hpp"
}  // namespace integers_avx2
CERAS_END_TARGET

CERAS_BEGIN_TARGET("avx512f,avx512dq,avx512vl,avx512bw,avx512vnni,avx2,fma")
namespace integers_vnni {
constexpr int kLanes = 16;
#include "integer_vectors.hpp"
#include "integer_vnni.hpp"
#include "integer_shared.hpp"
}  // namespace integers_vnni
CERAS_END_TARGET
#endif
// clang-format on

}  // namespace

const IntegerKernels& integerKernels() {
#if defined(__x86_64__)
  if (cpuLevel() >= Level::Avx512Vnni) return integers_vnni::kIntegerKernels;
  if (cpuLevel() >= Level::Avx2) return integers_avx2::kIntegerKernels;
#endif
  return integers_base::kIntegerKernels;
}

}  // namespace ceras::kernels

#if !defined(__clang__)
#pragma GCC diagnostic pop
#endif
