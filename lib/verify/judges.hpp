// For each task: scores the answers of a source and of its result.
#pragma once

#include "verify/accuracy.hpp"

namespace ceras {

class Judge {
 public:
  /// The first output of a model for a batch of `set`.
  struct Answers {
    const Tensor& output;
    const data::Dataset& set;
  };

  virtual ~Judge() = default;

  /// Any thread may call it. What it returns takes the batch in, and is called in their order.
  virtual std::function<void()> read(size_t batch, Answers before, Answers after) = 0;
  /// Accuracy::samples is set already.
  virtual void conclude(Accuracy& accuracy) = 0;
};

/// The labels may be empty.
std::unique_ptr<Judge> judgeOfClasses(const data::Labels& labels);
std::unique_ptr<Judge> judgeOfBoxes(const Reading& reading, const data::Annotations& labels);
std::unique_ptr<Judge> judgeOfMasks(const Reading& reading, const data::Annotations& labels);

/// 0 unless `scores` has one row of several for each of the samples.
int64_t classesIn(const Tensor& scores, size_t samples);

/// A score in percent on some draws of the samples.
using Score = std::function<std::optional<double>(const metrics::Draws&)>;

/// Fills in the scores, the doubts and the interval.
struct Scores {
  void fillIn(Accuracy& accuracy) const;

  Score agreement;
  /// Null without labels.
  Score before;
  Score after;
  /// Of the labels: the highest class, and how many there are if their order numbers them.
  int64_t highest = 0;
  size_t names = 0;
  /// What the source would score by chance, if it does little better.
  std::optional<double> chance;
};

/// Keeps those that agree least, in that order.
void addChanged(std::vector<Accuracy::Changed>& changed, Accuracy::Changed sample);

}  // namespace ceras
