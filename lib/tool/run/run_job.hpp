// One run of ceras-run.
#pragma once

#include "ceras/op.hpp"
#include "tool/input_shapes.hpp"

namespace ceras {

/// An empty path asks for no file.
struct RunJob {
  std::string model;
  /// Each is NAME=FILE or FILE.
  std::vector<std::string> inputs;
  std::vector<InputShape> inputShapes;
  std::vector<std::string> operatorFiles;
  std::string output;
  std::string device = "cpu";
  int threads = 1;
  int repeat = 1;
  bool profile = false;
  std::string target;
  std::string dump;
  std::string report;
  bool quiet = false;
};

/// Throws Error for bad input or failed I/O.
void runModelJob(const RunJob& job, const OpRegistry& ops);

}  // namespace ceras
