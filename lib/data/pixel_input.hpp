#pragma once

#include "data/preprocessing.hpp"
#include "ops/graph_builder.hpp"

namespace ceras::data {

/// Gives `input` this type. Its readers get what the layers that `convert` adds make of it.
void retypeInput(Model& model, GraphValue& input, const TensorType& type,
                 const std::function<const Value*(GraphBuilder&)>& convert);

/// --pixel-input: makes the model's input uint8 and channels-last, and puts the layers that
/// normalize it in front. Returns how the input was.
ImageLayout takePixels(Model& model, const Preprocessing& preprocessing);

}  // namespace ceras::data
