// Measures what other weights in some layers would do to a model's answers.
#pragma once

#include "analysis/filters.hpp"
#include "analysis/yolo_head.hpp"
#include "learn/calibration.hpp"

namespace ceras::pruning {

class Trials {
 public:
  Trials(const Model& model, const learn::Calibration& calibration);

  /// On samples that nothing was fitted to. It grows as a squared error does.
  double harmOf(const std::map<const Node*, analysis::Filters>& filters) const;

 private:
  /// For each batch.
  std::vector<Tensors> endsOf(const Model& model) const;

  const Model& model_;
  const learn::Calibration& calibration_;
  std::vector<size_t> batches_;
  std::vector<Tensors> wanted_;
  /// If the first output lists a detector's candidates.
  std::optional<analysis::BoxOutput> boxes_;
};

}  // namespace ceras::pruning
