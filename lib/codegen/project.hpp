// --emit-cpp: a model as a C++ project that needs only the standard library.
#pragma once

#include "support/folder.hpp"
#include "target/target.hpp"
#include "verify/check_model.hpp"

namespace ceras::cpp {

struct ProjectOptions {
  bool embedWeights = false;
  /// Its units' layers become calls of drivers.
  const target::Target* target = nullptr;
  /// For the self-test. If there are none, they are seeded.
  std::vector<Sample> samples;
};

/// Throws Error for a dynamic shape, or a layer with no kernel.
void addProject(const Model& model, const ProjectOptions& options, OutputFolder& folder);

}  // namespace ceras::cpp
