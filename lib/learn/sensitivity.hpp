// What each channel of a model holds, and how much an error there hurts the outputs.
#pragma once

#include <unordered_map>

#include "learn/calibration.hpp"

namespace ceras::learn {

struct ChannelProfile {
  double span() const { return high - low; }
  void scale(double factor);

  /// Of its finite numbers.
  double low = 0;
  double high = 0;
  double mean = 0;
  double variance = 0;
  /// The harm of a random error of variance 1 in each of its numbers that is not 0. Harm is the
  /// noise of the outputs over their variation, as metrics::Variation has it, summed over them.
  double gain = 0;
  /// The share of its numbers that are not 0.
  double activity = 0;
};

/// By the index along axis 1. A value with no fixed number of channels counts as one channel.
using Profile = std::vector<ChannelProfile>;
using Profiles = std::unordered_map<const Value*, Profile>;

/// Backpropagates random signs from the outputs of a float model. Where no gradient reaches one of
/// the `values`, as before a layer with no kernel, that value counts as an output itself.
Profiles profilesOf(const Model& model, const Values& values, const Calibration& calibration);

}  // namespace ceras::learn
