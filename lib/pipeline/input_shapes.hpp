// --input-shape.
#pragma once

#include "ir/model.hpp"

namespace ceras {

struct InputShape {
  /// Empty for a model's only input.
  std::string name;
  Ints dims;
};

/// Throws UsageError.
InputShape parseInputShape(const std::string& argument);

/// Fixes dynamic dimensions of inputs, and those that follow from them. If it changes a fixed size
/// too, it returns the model as it was before that. Errors name `path`.
std::optional<Model> fixInputShapes(Model& model, const std::vector<InputShape>& shapes,
                                    const std::string& path);

}  // namespace ceras
