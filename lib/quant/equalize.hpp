#pragma once

#include "learn/calibration.hpp"
#include "quant/survey.hpp"
#include "rewrite/rewriter.hpp"

namespace ceras::quant {

/// A channel that is small beside its neighbours gets few of the integers of their common scale.
/// This moves factors between the layers until each channel is as well off among the activations,
/// and the weights that write it, as among the weights that read it. That is exact, unless
/// a factor passes a ReLU6, where it holds only as far as the calibration data reach.
void equalizeChannels(Rewriter& rewriter, const Survey& survey, const Arithmetic& arithmetic,
                      const learn::Calibration& calibration, const std::string& pass);

}  // namespace ceras::quant
