// One run of the optimizer: read, rewrite, check, write.
#pragma once

#include "ceras/op.hpp"
#include "emit/outcome.hpp"
#include "formats/formats.hpp"
#include "tool/input_shapes.hpp"

namespace ceras {

/// Built-in passes, or else a rule file or the name of a library rule.
struct Step {
  Stage passes;
  std::string rules;
};

/// An empty path asks for no file.
struct Job {
  std::string input;
  std::string output;
  SaveOptions save;
  std::vector<InputShape> inputShapes;
  std::vector<std::string> operatorFiles;
  std::vector<Step> steps;
  std::string target;
  bool requireTarget = false;
  bool fit = false;
  bool allowApproximate = false;
  bool verify = false;
  std::string samples;
  std::string dot;
  std::string dotBefore;
  std::string report;
  std::string cppFolder;
  bool embedWeights = false;
};

/// If a check fails, the outcome says so, and the diagnostics are written but the model is not.
/// Throws Error for bad input or failed I/O.
Outcome runJob(const Job& job, const OpRegistry& ops, const Progress& progress);

}  // namespace ceras
