// One view of every layer that multiplies by weights, in floats or in integers.
#pragma once

#include "ops/facts.hpp"

namespace ceras::analysis {

struct LinearLayer : LinearForm {
  /// Nothing for null, and for any other layer.
  static std::optional<LinearLayer> of(const Node* node);
  /// Nothing for an integer layer either.
  static std::optional<LinearLayer> ofFloats(const Node* node);

  const Value* weight() const { return node->input(1); }
  /// Null if there is none.
  const Value* bias() const { return node->input(2); }
  bool isDense() const { return kind == Dense; }
  /// A Dense whose input has one row for each sample.
  bool takesRows() const { return isDense() && !inputIsTransposed; }
  /// Whether the weights are constants, and so is the bias if there is one.
  bool isConstant() const;

  /// The constant weights, with those of each output together: [output, input of its group,
  /// tap...].
  Tensor weightByOutput() const;
  /// `beta` times the constant bias, for each of these outputs; a Gemm's may have several rows.
  std::vector<double> biasValues(int64_t outputs) const;

  const Node* node;
};

/// Swaps the first two axes of a ConvTranspose's weights within each group.
Tensor transposedWithinGroups(const Tensor& weight, int64_t groups);

}  // namespace ceras::analysis
