// What an approximation costs, as one number, and how much of that is too much.
#pragma once

#include "verify/accuracy.hpp"

namespace ceras {

struct Loss {
  /// The first is the task's metric, and Likely an estimate of that. Noise is the share of the
  /// worst output's variation that its error amounts to, which is what R² loses.
  enum Measure { Labels, Agreement, Likely, Noise };

  /// `promises` is for a limit that the user has set. Without labels every changed answer then
  /// counts, since the metric can hardly lose more.
  static Loss of(const Accuracy& accuracy, bool promises);
  static Loss ofNoise(const Accuracy& accuracy);

  bool exceeds(double limit) const;
  /// Midway between the 10 points that are never refused and the 20 that always are.
  bool isRuin() const { return exceeds(15); }
  bool isNotable() const { return exceeds(2); }
  /// Such as "top-1 accuracy fell by 3.20 points".
  std::string describe() const;

  /// As the report has it, such as "likely_top1".
  std::string key() const;

  Task task = Task::Classify;
  Measure measure = Noise;
  double points = 0;
  /// Of the outputs over their variation, summed.
  double noise = 0;
  size_t samples = 0;
  bool onCalibration = false;
};

}  // namespace ceras
