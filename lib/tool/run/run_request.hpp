// One run of ceras-run.
#pragma once

#include "ceras/op.hpp"
#include "codegen/vectors.hpp"
#include "data/preprocessing.hpp"
#include "pipeline/input_shapes.hpp"

namespace ceras {

/// An empty path asks for no file.
struct RunRequest {
  std::string model;
  /// Each is NAME=PATH or PATH.
  std::vector<std::string> inputs;
  data::Preprocessing preprocessing;
  std::vector<InputShape> inputShapes;
  std::vector<std::string> operatorFiles;
  std::string output;
  std::string device = "cpu";
  /// By default one, or all cores for several batches.
  std::optional<int> threads;
  int repeat = 1;
  bool profile = false;
  std::string target;
  std::vector<std::string> targetChanges;
  std::string dump;
  std::string drawings;
  std::string vectors;
  vectors::FileOptions vectorFiles;
  /// A folder of a simulator's results.
  std::string simulated;
  std::string report;
  bool quiet = false;
};

/// Returns how the simulator's results differ, if they do. Throws Error for bad input or failed
/// I/O.
std::string runRequest(const RunRequest& request, const OpRegistry& ops);

}  // namespace ceras
