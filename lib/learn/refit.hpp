// Refits a model's layers in order. Each reads what the changed model computes, with every earlier
// refit, and is fitted to what the reference computes in its place.
#pragma once

#include "analysis/filters.hpp"
#include "learn/calibration.hpp"
#include "learn/effort.hpp"

namespace ceras::learn {

using analysis::Filters;

struct Examples;
struct Fit;

struct RefitTask {
  const Node* layer;
  /// In the reference.
  const Value* target;
  /// The weights to start from.
  std::function<Filters()> filters;
  /// An integer input x stands for scale * (x - zero).
  double scale = 1;
  double zero = 0;
  Effort effort = Effort::Thorough;
  /// In the model, or null. The target is that of the layer's result plus this.
  const Value* addend = nullptr;
};

/// It gets each task's index, the examples to fit to and those for validation, and workers for a
/// refit and for what follows it. It may change the task's layer.
using TaskVisitor =
    std::function<void(size_t, const Examples&, const Examples&, const Workers&, const Workers&)>;
void visitInOrder(const Model& model, const Model& reference, const std::vector<RefitTask>& tasks,
                  const Calibration& calibration, const std::string& activity,
                  const TaskVisitor& visit);

/// `apply` gets each task's index and result, and puts the weights into the layer.
void refitInOrder(const Model& model, const Model& reference, const std::vector<RefitTask>& tasks,
                  const Calibration& calibration, const std::string& activity,
                  const std::function<void(size_t, Fit&, const Workers&)>& apply);

/// What a layer is fitted to. With Sums, a residual branch also makes up for its shortcut's errors.
enum class Aim { Results, Sums };

/// Refits every layer that has weights, in place. Returns how many changed.
size_t refitLayers(Model& model, const Model& reference, const Calibration& calibration,
                   const std::string& pass, Aim aim = Aim::Results);

}  // namespace ceras::learn
