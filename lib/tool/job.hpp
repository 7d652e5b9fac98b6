// One run of the optimizer: read, rewrite, check, write.
#pragma once

#include "ceras/op.hpp"
#include "codegen/project.hpp"
#include "formats/formats.hpp"
#include "report/diagram.hpp"
#include "report/outcome.hpp"
#include "tool/input_shapes.hpp"

namespace ceras {

/// An empty path asks for no file.
struct Job {
  std::string input;
  std::string output;
  SaveOptions save;
  std::vector<InputShape> inputShapes;
  /// Names of values or layers. Empty for the model's own.
  std::vector<std::string> cutInputs;
  std::vector<std::string> cutOutputs;
  bool freezeWeights = false;
  bool unpackWeights = false;
  std::vector<std::string> operatorFiles;
  std::vector<Stage> stages;
  /// The passes among them that are not registered, and the rule files that those read.
  std::vector<std::shared_ptr<const Pass>> ownPasses;
  std::vector<std::string> ruleFiles;
  PassOptions options;
  std::string target;
  /// A preset or a file; empty for the target's, or the default.
  std::string arithmetic;
  bool requireTarget = false;
  bool verify = false;
  std::string samples;
  std::string labels;
  std::string calibration;
  data::Preprocessing preprocessing;
  bool pixelInput = false;
  std::string dot;
  /// The user named `dot`. If not, it replaces only an earlier drawing.
  bool dotIsNamed = true;
  std::string dotBefore;
  std::string report;
  std::string html;
  /// The outcome gets pictures of samples, for the page.
  bool pictures = false;
  std::string cppFolder;
  std::string cppName;
  bool embedWeights = false;
  bool noCpuCopy = false;
};

/// Which diagrams are wanted. Inspected is both, with the facts that the viewer shows.
enum class Drawing { None, After, Both, Inspected };

struct Optimized {
  Model model;
  std::optional<target::Target> target;
  Outcome outcome;
  Diagram before;
  Diagram after;
  /// For an emitted self-test. A project gets passed around, so they are never the user's photos.
  std::vector<Sample> testInputs;
};

/// All of the job but the writing.
Optimized optimize(const Job& job, const OpRegistry& ops, Drawing drawing,
                   const Progress& progress);

/// They refer to `done`.
cpp::ProjectOptions projectOptionsOf(const Job& job, const Optimized& done);

/// If a check fails, the outcome says so, and the diagnostics are written but the model is not.
/// Throws Error for bad input or failed I/O.
Outcome runJob(Job job, const OpRegistry& ops, const Progress& progress);

}  // namespace ceras
