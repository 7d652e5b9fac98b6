// What a model's first output means: classes, boxes or a mask.
#pragma once

#include "analysis/yolo_head.hpp"
#include "data/drawing.hpp"

namespace ceras {

enum class Task { Classify, Detect, Segment };

/// As --task, the report and people have it.
struct TaskNames {
  const char* task;
  const char* key;
  const char* metric;
};
inline constexpr std::array<TaskNames, 3> kTasks{
    {{"classify", "top1", "top-1"}, {"detect", "map", "mAP"}, {"segment", "miou", "mIoU"}}};
inline const TaskNames& namesOf(Task task) { return kTasks.at(static_cast<size_t>(task)); }

/// Which candidates become boxes.
struct BoxLimits {
  /// What COCO's mAP is measured with.
  static BoxLimits forScoring() { return {0.001, 0.6, 100, true}; }

  double confidence = 0.25;
  double iou = 0.45;
  int64_t most = 100;
  /// Or only a cell's best class.
  bool takesEveryClass = false;
};

class Reading {
 public:
  /// Takes the output for class scores, if it is one row for each sample.
  Reading() = default;
  /// With no `task`, a detector is known by its head. Throws Error if the model does not do the
  /// task.
  Reading(const Model& model, const Tensors& example, std::optional<Task> task);

  Task task() const { return task_; }
  /// 0 if the output does not tell.
  int64_t classes() const { return classes_; }

  /// For sample `index` of a batch, which has its image in this window.
  data::Marks marksIn(const Tensor& output, int64_t index, data::Window window,
                      const BoxLimits& limits = {}) const;

 private:
  void expectMasks(const Value& output, const Tensors& example);
  metrics::BoxList candidatesIn(const Tensor& sample, const BoxLimits& limits) const;
  metrics::BoxList finalBoxesIn(const Tensor& output, int64_t index, const BoxLimits& limits) const;
  metrics::Mask maskIn(const Tensor& sample) const;

  Task task_ = Task::Classify;
  int64_t classes_ = 0;
  analysis::BoxOutput boxes_;
  /// If the output is not in the pixels of the frames that the model takes.
  std::optional<data::Window> frame_;
  bool masksAreChannelsLast_ = false;
  /// Above this, the one channel of a mask means class 1.
  double threshold_ = 0;
};

/// Those that Ultralytics' exports list; else none.
std::vector<std::string> classNamesOf(const Model& model);

}  // namespace ceras
