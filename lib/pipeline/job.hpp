// One run of the optimizer, as a value that is checked, run and reported. A program only fills it
// in.
#pragma once

#include "ceras/tool.hpp"
#include "codegen/project.hpp"
#include "ends.hpp"
#include "formats/formats.hpp"
#include "pipeline/input_shapes.hpp"
#include "report/diagram.hpp"
#include "report/outcome.hpp"

namespace ceras {

/// One of the rewrites that run in the user's order.
struct Step {
  enum Kind { ExactPasses, Pass, Rules };

  Kind kind;
  /// That of a registered pass; or a rule file, or the name of a library rule.
  std::string name;
};

/// A flag that shapes the result, as it was given.
struct Setting {
  std::string flag;
  std::optional<std::string> value;
  /// The value names a file or a folder that exists.
  bool isPath = false;
};

/// Each member is one of ceras-opt's flags. An empty path asks for no file.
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
  std::vector<Step> steps;
  /// These four run after the steps, in this order.
  std::optional<double> prune;
  bool fit = false;
  bool recover = false;
  bool quantize = false;
  std::vector<std::string> fitRules;
  bool allowApproximate = false;
  /// Patterns of the names of layers that are not quantized.
  std::vector<std::string> keepFloat;
  /// In points of accuracy.
  std::optional<double> maxDrop;
  int threads = coreCount();
  std::string target;
  /// Changes to it, such as "units.0.buffer_bytes=65536".
  std::vector<std::string> targetChanges;
  /// A preset or a file; empty for the target's, or the default.
  std::string arithmetic;
  bool requireTarget = false;
  bool verify = false;
  std::string samples;
  std::string labels;
  std::string calibration;
  data::Preprocessing preprocessing;
  /// By default, what the first output suggests.
  std::optional<Task> task;
  bool pixelInput = false;
  std::optional<passes::Camera> camera;
  std::optional<BoxLimits> boxes;
  std::string dot;
  /// The user named `dot`. If not, it replaces only an earlier drawing.
  bool dotIsNamed = true;
  std::string dotBefore;
  std::string report;
  std::string html;
  std::string trace;
  /// The outcome gets pictures of samples, for the page.
  bool pictures = false;
  std::string cppFolder;
  std::string cppName;
  bool embedWeights = false;
  bool noCpuCopy = false;
  std::string store;
  /// The flags that the members above came from, without the model, outputs and threads.
  std::vector<Setting> settings;

  bool verifies() const { return verify || !samples.empty(); }
  bool learns() const { return prune || recover || quantize; }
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
  /// Empty unless the job has a store.
  std::string fingerprint;
};

/// All of the job but the writing.
Optimized optimize(const Job& job, const Registry& registry, Drawing drawing,
                   const Progress& progress);

/// The same with no work on data, for a job whose forecast has the weights of `twin`'s.
Optimized optimizeLike(const Optimized& twin, const Job& job, const Registry& registry,
                       Drawing drawing, const Progress& progress);

/// They refer to `done`.
cpp::ProjectOptions projectOptionsOf(const Job& job, const Optimized& done);

/// If a check fails, the outcome says so, and the diagnostics are written but the model is not.
/// Throws UsageError for a job that contradicts itself, and Error for bad input or failed I/O.
Outcome runJob(Job job, const Registry& registry, const Progress& progress);

}  // namespace ceras
