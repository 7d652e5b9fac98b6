#pragma once

#include "quant/calibration.hpp"
#include "quant/survey.hpp"
#include "rewrite/lineage.hpp"

namespace ceras::quant {

/// A channel that is small beside its neighbours gets few of the integers of their common scale.
/// This moves factors between the layers until each channel is as well off among the activations,
/// and the weights that write it, as among the weights that read it.
void equalizeChannels(Model& model, Lineage& lineage, const Survey& survey,
                      const Arithmetic& arithmetic, const Calibration& calibration,
                      const std::string& pass);

}  // namespace ceras::quant
