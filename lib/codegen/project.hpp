// --emit-cpp: a model as a C++ project that needs only the standard library.
#pragma once

#include "support/folder.hpp"
#include "target/target.hpp"
#include "verify/check_model.hpp"

namespace ceras::cpp {

struct ProjectOptions {
  /// Empty for the default.
  std::string name;
  bool embedWeights = false;
  /// The CPU can stand in for the circuit, with weights of its own.
  bool cpuCopy = true;
  /// Its units' layers become calls of drivers.
  const target::Target* target = nullptr;
  /// For the self-test. If there are none, or their batch is not the project's, they are seeded.
  std::vector<Sample> samples;
};

/// Throws Error for a name that C++ cannot have, or a dynamic size other than the batch.
void checkProject(const Graph& graph, const std::string& name);

/// A dynamic batch becomes 1. Returns warnings. Throws as above, or for a layer with no kernel.
std::vector<std::string> addProject(const Model& source, const ProjectOptions& options,
                                    OutputFolder& folder);

}  // namespace ceras::cpp
