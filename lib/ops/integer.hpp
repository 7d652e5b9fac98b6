// Integer layers: what they say of themselves. docs/quantization.md defines what they compute.
#pragma once

#include "ceras/op.hpp"
#include "ir/graph.hpp"
#include "ops/activation.hpp"
#include "plan/builder.hpp"

namespace ceras::ops {

/// The integers of one tensor. Each stands for scale * (q - zero).
struct Grid {
  float scale = 1;
  int64_t zero = 0;
  int64_t bits = 8;

  int64_t lowest() const { return -(int64_t{1} << (bits - 1)); }
  int64_t highest() const { return -lowest() - 1; }
  DType dtype() const { return bits <= 8 ? DType::Int8 : DType::Int16; }
  double realOf(int64_t q) const { return scale * static_cast<double>(q - zero); }
  /// The nearest, and of two the even one.
  int64_t integerOf(double real) const;
  Tensor integersOf(const Tensor& reals) const;
  /// As float32.
  Tensor realsOf(const Tensor& integers) const;
  bool operator==(const Grid&) const = default;

  /// That of a layer's result, and of one of its inputs.
  static Grid of(const Attrs& attrs);
  static Grid ofInput(const Attrs& attrs, size_t index);
  void store(Attrs& attrs) const;
  static void storeInputs(const std::vector<Grid>& grids, Attrs& attrs);
};

/// As files spell them, in the order of kernels::Rounding.
const std::vector<std::string>& roundingNames();

inline bool isIntegerLayer(const Node& node) {
  return node.op() && node.domain() == kIntegerDomain;
}
/// It has a grid only for its result, as Quantize has.
inline bool entersIntegers(const Node& node) {
  return isIntegerLayer(node) && !node.attrs().has("input_scales");
}
/// It has a grid only for its input, as Dequantize has.
inline bool leavesIntegers(const Node& node) {
  return isIntegerLayer(node) && !node.attrs().has("scale");
}
bool hasIntegerLayers(const Graph& graph);
/// An IntConv, IntConvTranspose or IntDense. Its operands are x, the weight, the bias, the
/// multipliers and the shifts, and its optional second result is the accumulator.
inline bool hasAccumulator(const Node& node) {
  return isIntegerLayer(node) && node.attrs().has("accumulator_bits");
}

/// How a driver gets the bias, the multipliers and the shifts, which are operands 2 to 4: with an
/// entry for each output, of this type.
inline DType listTypeOf(size_t operand, int64_t accumulatorBits) {
  return operand == 2 && accumulatorBits > 32 ? DType::Int64 : DType::Int32;
}

/// That of every value that holds an integer layer's results.
std::map<const Value*, Grid> gridsOf(const Graph& graph);

/// These two throw Error for what is not valid. A layer that names no rounding has half_even.
kernels::Epilogue epilogueOf(const Attrs& attrs);
plan::Builder::Scaling scalingOf(const OpCall& call);
/// The weight of a layer with an accumulator, with the weights of each output together.
Tensor weightByOutput(const OpCall& call, bool transposed);
/// For each output: the bits that its accumulator needs at any time and for any input.
Ints worstCaseBits(const Tensor& rows, const Ints& bias, const Grid& input);
/// The bits of the shortest two's complement numbers that hold both.
int64_t bitsFor(int64_t least, int64_t most);

/// What a table or a clamp stands for, which is for people, targets and other formats.
void setFunction(Attrs& attrs, const Activation& activation);
std::optional<Activation> functionOf(const Attrs& attrs);

/// Gives each layer with an accumulator its second result.
void exposeAccumulators(Graph& graph);

}  // namespace ceras::ops
