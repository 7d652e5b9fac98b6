// Signal to noise.
#pragma once

#include <span>

namespace ceras::metrics {

/// Sums of squares: of a reference, and of the differences from it.
struct Noise {
  double signal = 0;
  double error = 0;

  /// A number that is finite on one side only makes the error infinite.
  static Noise of(std::span<const double> got, std::span<const double> want);

  Noise& operator+=(const Noise& other) {
    signal += other.signal;
    error += other.error;
    return *this;
  }
  double ratio() const { return error == 0 ? 0 : error / signal; }
};

/// The signal-to-noise ratio for Noise::ratio(). It is within 200 dB either way, so that it prints.
double decibels(double ratio);

}  // namespace ceras::metrics
