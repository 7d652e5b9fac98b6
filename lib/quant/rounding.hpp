// Turns a layer's weights into integers.
#pragma once

#include "learn/least_squares.hpp"
#include "quant/arithmetic.hpp"

namespace ceras::quant {

using analysis::Filters;
using learn::Fit;

struct RoundingTask {
  const Arithmetic& arithmetic;
  Grid input;
  Range output;
  int64_t bits;
  /// If not empty, the scale of each output's weights, which are multiples of it already.
  std::vector<double> scales;
};

struct IntegerWeights {
  /// The weight, the bias, the multipliers and the shifts.
  Tensors operands;
  /// The expected squared error of each output.
  std::vector<double> noises;
  /// The accumulator is too narrow for the finest scale.
  bool constrained = false;
};

/// Rounds one column at a time, and passes each error on to the later columns and the bias. Throws
/// Error if no weight fits the accumulator.
IntegerWeights roundWeights(const Fit& fit, const RoundingTask& task, const Workers& workers);

}  // namespace ceras::quant
