// One operator of a TFLite graph, while it is translated into layers.
//
// A quantized tensor is held as int8: one of uint8 is 128 less, and so is its zero point.
#pragma once

#include "formats/terms.hpp"
#include "formats/tflite/file.hpp"
#include "ops/integer.hpp"

namespace ceras::tflite {

using ops::Grid;

/// In the schema's order.
enum class Fused : int8_t { None, Relu, ReluAroundZero, Relu6, Tanh };

bool isQuantized(const TensorInfo& tensor);
/// Throws Error unless it has one scale.
Grid gridOf(const TensorInfo& tensor);

class Call {
 public:
  /// `terms` has the tensors that are known so far, by their indices.
  Call(const Operator& source, File& file, TermBuilder& builder, std::map<int64_t, Term>& terms);

  bool has(size_t input) const { return input < op.inputs.size() && op.inputs[input] >= 0; }
  TensorInfo info(size_t input) const;
  TensorInfo resultInfo(size_t output = 0) const;
  Grid grid(size_t input = 0) const { return gridOf(info(input)); }
  bool isInteger() const { return isQuantized(info(0)); }
  /// Throws Unsupported unless its first input is floats.
  void expectFloats() const;

  Term input(size_t index = 0) const;
  /// With four axes, as NCHW.
  Term image(size_t index = 0) const { return build.inLayout(input(index), channelsFirst(4)); }
  /// An input that is the same on every run, as it is held. The others throw Error if it is not.
  Tensor constant(size_t index) const;
  Ints ints(size_t index) const { return constant(index).values<int64_t>(); }
  int64_t integer(size_t index) const;
  /// Quantized ones become the floats that they stand for.
  Tensor floats(size_t index) const;
  Fused fused(int field) const;

  /// The grids of these inputs and of the result, and the bounds that the activation leaves.
  Attrs integerAttrs(const Ints& inputs, Fused activation = Fused::None, Attrs attrs = {}) const;
  /// A layer that gives `entry` of each integer, which is as TFLite has it.
  Term lookUp(const Term& x, const TensorInfo& from, const TensorInfo& to,
              const std::function<int64_t(int64_t)>& entry,
              const std::optional<ops::Activation>& function = {}) const;
  Term activated(const Term& y, Fused activation) const;

  /// Throws Error unless it has the type that the file states.
  void give(const Term& y, size_t output = 0) const;
  /// For the integers of one input, which were only moved. TFLite keeps them whatever the grids.
  void giveMoved(const Term& y, size_t output = 0, size_t source = 0) const;

  const Operator& op;
  const Flat& options;
  TermBuilder& build;

 private:
  File& file_;
  std::map<int64_t, Term>& terms_;
};

using Translators = std::map<std::string, std::function<void(const Call&)>>;
void addArithmetic(Translators& translators);
void addCurves(Translators& translators);
void addDetection(Translators& translators);
void addMovements(Translators& translators);
void addWindows(Translators& translators);

}  // namespace ceras::tflite
