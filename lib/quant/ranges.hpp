// Gives each value of the integer layers its grid.
#pragma once

#include "quant/harm.hpp"

namespace ceras::quant {

using learn::Calibration;

/// The width of a value whose range is neither stated nor measured, and so is the worst case.
inline constexpr int64_t kUnmeasuredBits = 16;

/// With fewer calibration samples, new ones often pass the ranges.
size_t samplesNeededFor(const Survey& survey);

/// For the inputs and outputs of all groups. Values that only move share a range where they can.
/// `calibration` may be null, and the `profiles` empty, if the model states its ranges.
Ranges chooseRanges(const Model& model, const Survey& survey, const Arithmetic& arithmetic,
                    const Ranges& stated, const Calibration* calibration, const Profiles& profiles);

}  // namespace ceras::quant
