#pragma once

#include "learn/calibration.hpp"
#include "rewrite/lineage.hpp"

namespace ceras::learn {

/// Where an activation g has replaced another, f, finds for each channel the k and b that bring
/// g(k x + b) / k nearest to f(x), and moves both into the weights on either side.
void alignActivations(Model& model, Lineage& lineage, const Calibration& calibration,
                      const std::string& pass);

}  // namespace ceras::learn
