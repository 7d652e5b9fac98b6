// How a circuit computes. docs/quantization.md lists the keys.
#pragma once

#include "ops/integer.hpp"
#include "support/json.hpp"

namespace ceras::quant {

using ops::Grid;

/// The number value / 2^shift.
struct Multiplier {
  int64_t value;
  int64_t shift;

  double real() const;
};

const std::vector<std::string>& presetNames();

struct Arithmetic {
  /// A preset's name, or an object.
  static Arithmetic read(const Json& json);
  /// A preset's name, or a file's path.
  static Arithmetic load(const std::string& nameOrPath);
  JsonTree json() const;
  /// Why such a circuit cannot compute the integer layer; empty if it can.
  std::string objection(const Node& layer) const;

  /// Multipliers of a few bits cannot express the ratios of other scales.
  bool hasPowersOfTwo() const { return shiftsOnly || multiplierBits < 8; }
  /// Its sums, averages and weights then follow TFLite too.
  bool isTflite() const { return rounding == kernels::Rounding::Tflite; }
  /// The finest grid that reaches from `low` to `high`, and holds 0.
  Grid gridFor(double low, double high, int64_t bits) const;
  /// The nearest multipliers for these ratios, which share one shift.
  std::vector<Multiplier> multipliersFor(const std::vector<double>& ratios) const;
  Multiplier multiplierFor(double ratio) const { return multipliersFor({ratio})[0]; }

  /// Empty for the default, which gives way to the widths of a model that is quantized already.
  std::string name;
  /// In ascending order.
  Ints weightBits{8};
  int64_t activationBits = 8;
  int64_t accumulatorBits = 32;
  bool scalesByChannel = true;
  bool zeroPoints = true;
  bool shiftsOnly = false;
  int64_t multiplierBits = 16;
  kernels::Rounding rounding = kernels::Rounding::HalfUp;
  int64_t tableBits = 8;
};

/// A grid, and the part of it that a value keeps to.
struct Range {
  static Range all(const Grid& grid) { return {grid, grid.lowest(), grid.highest()}; }
  bool operator==(const Range&) const = default;

  Grid grid;
  int64_t min;
  int64_t max;
};
using Ranges = std::map<const Value*, Range>;

}  // namespace ceras::quant
