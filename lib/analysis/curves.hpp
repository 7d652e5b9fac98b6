// Layers that together apply one function to every element: an activation, however it is spelled.
#pragma once

#include "ir/model.hpp"

namespace ceras::analysis {

struct Curve {
  const Value* input;
  const Value* output;
  /// In order. Two curves of one input may share some.
  std::vector<const GraphNode*> layers;

  /// Whether nothing else reads its input, or anything inside it.
  bool isClosed() const;
  /// The function at these points. `portable` gives the same bytes on every CPU.
  std::vector<float> at(const std::vector<float>& points, bool portable = false) const;
};

/// Whether each number of its result depends only on the operands' numbers at that position.
bool isPointwise(const Model& model, const GraphNode& node);

/// The longest ones of the main graph, in the order of their outputs. They end at the `stops`.
std::vector<Curve> curvesOf(const Model& model,
                            const std::function<bool(const Value*)>& stops = nullptr);

}  // namespace ceras::analysis
