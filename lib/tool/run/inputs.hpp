// The inputs of ceras-run: from files, or seeded.
#pragma once

#include "ir/model.hpp"

namespace ceras {

struct RunInputs {
  /// One for each input of the graph; null where its fallback holds.
  Tensors tensors;
  /// The names of those that no file gave.
  std::vector<std::string> seeded;
};

std::vector<std::string> inputNames(const Graph& graph);

/// Each argument is NAME=FILE or FILE. The files are added to the model's.
RunInputs gatherInputs(Model& model, const std::vector<std::string>& arguments);

}  // namespace ceras
