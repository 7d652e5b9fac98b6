// What a model's integer layers need of a circuit.
#pragma once

#include "quant/bands.hpp"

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
    /// Estimates of the noise that each rounding puts on the outputs; 0 without data.
    double resultHarm = 0;
    double weightHarm = 0;

    double harm() const { return resultHarm + weightHarm; }
  };

  Arithmetic arithmetic;
  std::vector<Layer> layers;
  std::vector<FloatLayer> floats;
  std::vector<BandedLayer> bands;
  /// The float model was approximate already.
  bool followsApproximation = false;
  /// Of the integer layers: the number of weights, and their bytes without gaps between them.
  double weights = 0;
  double weightBytes = 0;
};

/// `calibration` may be null.
Quantization describeIntegers(const Model& model, const Calibration* calibration);

}  // namespace ceras::quant
