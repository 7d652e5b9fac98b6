#pragma once

#include "quant/harm.hpp"
#include "rewrite/rewriter.hpp"

namespace ceras::quant {

/// A channel that is small beside its neighbours gets few of the integers of their common scale.
/// This moves factors between the layers until rounding the activations and the weights hurts
/// least, and scales the profiles with them. That is exact, unless a factor passes a ReLU6, where
/// it holds only as far as the calibration data reach.
void equalizeChannels(Rewriter& rewriter, const Survey& survey, const Arithmetic& arithmetic,
                      Profiles& profiles, const std::string& pass);

}  // namespace ceras::quant
