#pragma once

#include "data/preprocessing.hpp"
#include "ir/model.hpp"

namespace ceras::data {

/// --pixel-input: makes the model's input uint8 and channels-last, and puts the layers that
/// normalize it in front. Returns how the input was.
ImageLayout takePixels(Model& model, const Preprocessing& preprocessing);

}  // namespace ceras::data
