// The data of a job: opening it, and measuring the result on it.
#pragma once

#include "learning.hpp"
#include "pipeline/job.hpp"

namespace ceras {

struct JobData {
  /// Applies --pixel-input, adds the files to the model's, and tells `outcome` what it assumed.
  /// `original` is the model at its own size, if it now has another.
  JobData(const Job& job, Model& model, std::optional<Model> original, Outcome& outcome);

  /// Reads all that the job will, so that a damaged file is found now.
  void readAhead(const Workers& workers) const;

  /// Fills in the accuracy and its warnings, and fails the outcome if it loses too much.
  void measure(const Job& job, Rewriter& rewriter, const passes::Learning& learning,
               Outcome& outcome) const;

  void addPictures(const Model& model, Outcome& outcome) const;

  std::optional<data::Dataset> calibration;
  std::optional<data::Dataset> samples;
  Exam exam;

 private:
  void readLabels(const Job& job, const Model& model, Outcome& outcome);
};

}  // namespace ceras
