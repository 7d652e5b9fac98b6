// Gives each value of the integer layers its grid.
#pragma once

#include "learn/calibration.hpp"
#include "quant/survey.hpp"

namespace ceras::quant {

using learn::Calibration;

/// The width of a value whose range is neither stated nor measured, and so is the worst case.
inline constexpr int64_t kUnmeasuredBits = 16;

/// For the inputs and outputs of all groups. Values that only move share a range where they can.
/// `calibration` may be null if the model states its ranges.
Ranges chooseRanges(const Model& model, const Survey& survey, const Arithmetic& arithmetic,
                    const Ranges& stated, const Calibration* calibration);

}  // namespace ceras::quant
