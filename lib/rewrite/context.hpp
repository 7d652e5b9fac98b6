// What a pass's whole-model step works with, and the loop that runs a job's stages.
#pragma once

#include <map>

#include "rewrite/driver.hpp"

namespace ceras {

namespace target {
struct Target;
}

/// Is told what long work is doing.
using Progress = std::function<void(const std::string&)>;

/// The flags that whole-model steps read.
struct PassOptions {
  bool allowApproximate = false;
};

/// What the passes have to tell.
struct PassLog {
  std::vector<PassRecord> records;
  std::vector<std::string> warnings;
  /// How often --fit applied each library rule.
  std::map<std::string, size_t> fitted;
};

struct PassContext {
  Model& model;
  /// Null without one.
  const target::Target* target;
  const PassOptions& options;
  PassLog& log;
  const Progress& progress;
  /// Sees every rewrite, so a step hands it on to the rules that it runs.
  PipelineObserver* observer = nullptr;
  /// The model before the first stage. Set while a whole-model step runs.
  const Model* source = nullptr;
};

/// Runs each stage's rules, and then its passes' whole-model steps.
void runStages(const std::vector<Stage>& stages, PassContext context);

}  // namespace ceras
