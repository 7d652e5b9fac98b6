// What a model's integer layers need of a circuit.
#pragma once

#include "learn/calibration.hpp"
#include "quant/survey.hpp"

namespace ceras::quant {

using learn::Calibration;

struct Quantization {
  struct Layer {
    std::string name;
    std::string type;
    Grid grid;
    /// For a layer with weights; else 0. The last is 0 without data too.
    int64_t weightBits = 0;
    int64_t worstCaseBits = 0;
    int64_t seenBits = 0;
    bool constrained = false;
  };

  Arithmetic arithmetic;
  std::vector<Layer> layers;
  std::vector<FloatLayer> floats;
  /// Of the integer layers: the number of weights, and their bytes without gaps between them.
  double weights = 0;
  double weightBytes = 0;
};

/// `calibration` may be null.
Quantization describeIntegers(const Model& model, const Calibration* calibration);

}  // namespace ceras::quant
