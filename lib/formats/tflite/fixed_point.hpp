// The functions that TFLite's reference kernels approximate in integers, bit for bit. An argument
// is an integer less its zero point.
#pragma once

#include <cstdint>
#include <vector>

namespace ceras::tflite {

/// In 256ths.
int64_t fixedSigmoid(int64_t x, float scale);
/// In 128ths.
int64_t fixedTanh(int64_t x, float scale);
/// In steps of `resultScale`.
int64_t fixedHardSwish(int64_t x, float scale, float resultScale);
/// What IntSoftmax takes.
std::vector<int64_t> softmaxPowers(float scale, float beta);

}  // namespace ceras::tflite
