// Backpropagation, as more layers of a model, so that the usual runtime computes it.
#pragma once

#include <unordered_map>

#include "eval/random.hpp"
#include "ops/graph_builder.hpp"

namespace ceras::learn {

/// Whether a gradient can arrive at the value: it has floats of a fixed shape, and is no constant.
bool takesGradient(const Value* value);

std::vector<const GraphNode*> lastFirst(const Graph& graph);

/// Gradients are float32. They are exact for layers with constant weights, and for those that work
/// by element, move data, pool or average. Any other layer passes on noise of the right size.
class Backpropagation {
 public:
  explicit Backpropagation(Model& model);

  /// Adds `gradient` to that of `value`.
  void feed(const Value* value, const Value* gradient);
  /// Takes the gradients of the layer's results to its operands. Later layers must have had their
  /// turn.
  void through(const GraphNode& layer);
  /// Null if none has arrived.
  const Value* of(const Value* value) const;

 private:
  const Value* add(std::string_view type, Values operands, Attrs attrs = {});
  const Value* constant(Tensor tensor);
  const Value* number(double value);
  const Value* as(DType dtype, const Value* x);
  const Value* reshaped(const Value* x, const Ints& shape);
  /// The results of `layer` with another operand.
  Values withOperand(const GraphNode& layer, size_t index, const Value* operand);
  /// Sums over the axes along which `x` was broadcast.
  void feedBroadcast(const Value* x, const Value* gradient);
  /// The transpose of a Conv with this weight and window, whose input had the shape `in`.
  const Value* spread(const Value* gradient, const Value* weight, int64_t groups,
                      const kernels::Axes& axes, const Ints& in);

  void throughWeights(const GraphNode& layer);
  void throughElements(const GraphNode& layer, size_t index);
  void throughReduction(const GraphNode& layer, bool picks);
  void throughPool(const GraphNode& layer);
  void throughMove(const GraphNode& layer);
  void throughAnything(const GraphNode& layer, size_t index);

  Graph& graph_;
  const Model& model_;
  /// Its layers are of the newest opset, whatever the model's is.
  Model newest_;
  Random random_{1};
  std::unordered_map<const Value*, const Value*> gradients_;
};

/// Each is 1 or -1.
std::vector<float> randomSigns(Random& random, int64_t count);

}  // namespace ceras::learn
