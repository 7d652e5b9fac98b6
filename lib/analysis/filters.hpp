// The weights of a Conv, ConvTranspose, Gemm or MatMul as one matrix, to be changed in place.
#pragma once

#include "analysis/linear.hpp"
#include "ceras/pass.hpp"
#include "ir/graph.hpp"

namespace ceras::analysis {

struct Filters {
  /// Whether the layer has constant weights, of float32 or less, and one bias for each output.
  static bool canDescribe(const Node& node);
  static Filters of(const Node& node);
  /// Of the first of the layers, with what an Add after it adds, and with a place for a bias.
  static Filters withBias(std::span<const GraphNode* const> layers);

  /// A Conv that has only zeros outside blocks along its diagonal, with those blocks as its
  /// groups. They are far less to learn.
  Filters withoutZeroBlocks() const;

  /// The number of weights in a row.
  int64_t width() const { return std::ssize(rows) / outputs; }
  /// The input channel that a weight reads.
  int64_t inputOf(int64_t row, int64_t column) const {
    return (row / (outputs / groups) * width() + column) / taps;
  }
  /// `values`, which are laid out as the rows, in the layout of the layer's kind. That of a Dense
  /// is [outputs, inputs].
  Tensor weightOf(const Tensor& values) const;

  /// What `layer` needs to compute with these weights: a weight and a bias, which may be null.
  /// Nothing if they leave the range of its dtype.
  std::optional<Tensors> operandsFor(const Node& layer) const;

  LinearForm::Kind kind = LinearForm::Conv;
  int64_t groups = 1;
  int64_t outputs = 0;
  int64_t taps = 1;
  /// Of the weight as weightOf() gives it.
  Ints shape;
  /// [output, input of its group, tap]
  std::vector<float> rows;
  std::vector<double> bias;
  /// A MatMul has no place for one.
  bool takesBias = true;
};

/// For a layer whose constants hold its alpha and beta now.
void dropFactors(Attrs& attrs);
/// Gives `layer` new constants for the operands from `first` on. It keeps those that are null.
void replaceOperands(Graph& graph, const Node& layer, const Tensors& operands, size_t first = 1);
/// The same for what Filters::operandsFor() gave.
void replaceFilters(Graph& graph, const Node& layer, const Tensors& operands);

/// Adds a layer like `layer` to the patch. The constants that are not null replace its operands
/// from `first` on.
Patch::Refs addWithConstants(Patch& patch, const Node& layer, Patch::Refs operands,
                             const Tensors& constants, size_t first = 1, std::string name = {});

/// `values` in `dtype`; null if one is not finite there, or if float16 holds only subnormals.
Tensor narrowed(const Tensor& values, DType dtype);

}  // namespace ceras::analysis
