// --input-shape.
#pragma once

#include "ir/graph.hpp"

namespace ceras {

struct InputShape {
  /// Empty for a model's only input.
  std::string name;
  Ints dims;
};

/// Throws UsageError.
InputShape parseInputShape(const std::string& argument);

/// Fixes dynamic dimensions of inputs, and those that follow from them. Errors name `path`.
void fixInputShapes(Graph& graph, const std::vector<InputShape>& shapes, const std::string& path);

}  // namespace ceras
