// The integer kernels, on what an instruction set's header has defined before.

// clang-format off
#include "integer_epilogue.hpp"
#include "integer_elements.hpp"
#include "integer_multiply.hpp"
#include "integer_winograd.hpp"
#include "integer_conv.hpp"
// clang-format on

inline constexpr IntegerKernels kIntegerKernels{convolvePart, combineRows, lookUp,       peakLine,
                                                totalColumns, quantizeRun, dequantizeRun};
