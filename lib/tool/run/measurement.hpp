// Times a session, and says what it found.
#pragma once

#include "runtime/session.hpp"

namespace ceras {

struct Measurement {
  struct Layer {
    std::string name;
    std::string type;
    std::string unit;
    double macs = 0;
    /// The median.
    double ms = 0;
    size_t dispatches = 0;
  };

  struct Output {
    std::string name;
    /// Of all batches together.
    TensorType type;
    /// Of the first batch.
    Tensor first;
  };

  std::string model;
  std::string device;
  int64_t activationBytes = 0;
  /// One for each timed inference, sorted.
  std::vector<double> ms;
  std::vector<Layer> layers;
  bool profiled = false;
  /// Whether a target has given each layer its unit.
  bool placed = false;
  std::vector<Output> outputs;
  /// If there was more than one batch: the samples of all, and the time that they took.
  size_t samples = 0;
  double seconds = 0;
};

/// Several inferences follow one that is not timed. A profile takes as many again, since watching
/// layers costs time. The outputs get no names.
Measurement measure(Session& session, const Tensors& inputs, int repeat, bool profile);

std::string measurementText(const Measurement& measurement);
/// docs/running.md lists the keys.
std::string measurementJson(const Measurement& measurement);

}  // namespace ceras
