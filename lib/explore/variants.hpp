// What an exploration varies, and the jobs that follow from it.
#pragma once

#include "pipeline/job.hpp"

namespace ceras::explore {

struct Axis {
  /// From KEY=A,B. Throws UsageError.
  static Axis parse(const std::string& text);

  std::string key;
  std::vector<std::string> values;
};

struct Question {
  std::vector<std::string> models;
  /// Its settings are what all variants share. It has no input.
  Job job;
  /// If there are none, some are chosen to suit the first model and the target.
  std::vector<Axis> axes;
  std::optional<double> budgetMs;
  std::optional<double> maxDrop;
};

struct Variant {
  std::string name;
  std::string model;
  /// One for each axis.
  std::vector<std::string> values;
  std::vector<Setting> settings;
  /// Why it cannot be run; else empty.
  std::string failure;
};

/// Throws UsageError for a question that contradicts itself.
void checkQuestion(const Question& question);
std::vector<Axis> defaultAxes(const Question& question, const Registry& registry);
/// Each combination, with the last axis changing fastest.
std::vector<Variant> variantsOf(const Question& question, const Registry& registry);

}  // namespace ceras::explore
