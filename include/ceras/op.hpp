// Operator definitions: schema, shape rule, cost, kernel, and the facts that passes ask for.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ceras/graph.hpp"

namespace ceras {

class Patch;

/// The ONNX opsets whose operators are understood. Those of other opsets are passed through.
inline constexpr int kFirstOpset = 7;
inline constexpr int kLastOpset = 29;

struct Operand {
  bool present = false;
  TensorType type;
  /// In a shape rule: null unless the operand is constant. In a kernel: never null if present.
  Tensor value;
};

/// One application of an operator, as its shape rule, cost and kernel see it.
struct OpCall {
  const Attrs& attrs;
  std::vector<Operand> operands;
  size_t outputCount = 1;
  /// Set for constant folding, whose result must not depend on the CPU.
  bool portable = false;

  bool has(size_t index) const { return index < operands.size() && operands[index].present; }
  const TensorType& type(size_t index) const { return operands.at(index).type; }
  const Tensor& value(size_t index) const { return operands.at(index).value; }
};

struct OperandSpec {
  enum Arity { Required, Optional, Variadic };
  /// Same: the dtype of the first operand. Index: int32 or int64. Scalar: one number, which is
  /// converted to the dtype of the first operand. Floats: a list of float32. TypeOnly: only its
  /// dtype is read.
  enum Element { Any, Same, Index, Scalar, Floats, TypeOnly };
  /// Data is what the operator works on, a Parameter says how, and a Filler is put among the data.
  /// Unstated means Data for the first operand, for a variadic one and for those that the traits
  /// Elementwise and Moves speak of, and else Parameter.
  enum Role { Unstated, Data, Parameter, Filler };

  std::string name;
  Element element = Any;
  Arity arity = Required;
  /// Before this opset the operand was the attribute `attribute`, or `name` if that is empty.
  /// If it is not 0, patches and Ceras JSON may give the operand as that attribute in any opset.
  int attributeBefore = 0;
  std::string attribute;
  Role role = Unstated;
};

struct AttrSpec {
  /// Default: `value` is the default. Otherwise `value` only shows the attribute's type.
  enum Presence { Default, Optional, Required };

  std::string name;
  AttrValue value;
  Presence presence = Default;
  /// The first opset that has the attribute.
  int since = 0;
};

using Types = std::vector<TensorType>;
using Tensors = std::vector<Tensor>;

/// One dispatch of a WGSL compute shader, whose entry point is `main`.
struct ShaderCall {
  /// For messages, such as the name of its file.
  std::string name;
  std::string source;
  /// Their number, or their number along each of two or three dimensions.
  Ints invocations;
  /// They follow the shapes in its uniform.
  std::vector<float> parameters;
};

/// An axis of an operand that becomes an axis of a result: each index there depends on one index
/// here, and on no other. An axis with no route may be mixed in any way.
struct AxisRoute {
  /// For i below `count`, index `from + i * step` becomes the `repeat` from `to + i * repeat` on.
  struct Part {
    int64_t count = 0;
    int64_t from = 0;
    int64_t step = 1;
    int64_t to = 0;
    int64_t repeat = 1;
  };

  size_t operand = 0;
  int64_t axis = 0;
  size_t result = 0;
  int64_t resultAxis = 0;
  /// Absent if each index stays what it is.
  std::optional<Part> part;
};
using AxisRoutes = std::vector<AxisRoute>;

/// These axes of the first operand stay as they are in the first result.
AxisRoutes keptAxes(const Ints& axes);

/// How a layer computes alpha * (x times weight) + beta * bias, from its first three operands.
struct LinearForm {
  /// The first two have the weights and the window of ONNX's operators of those names.
  enum Kind { Conv, ConvTranspose, Dense };

  Kind kind = Conv;
  int64_t groups = 1;
  /// For a Dense: whether the weight is [outputs, inputs], and whether x is [inputs, rows].
  bool weightIsByOutput = true;
  bool inputIsTransposed = false;
  bool takesBias = true;
  float alpha = 1;
  float beta = 1;
};

/// scale * x + shift.
struct AffineMap {
  double scale = 1;
  double shift = 0;
};

struct OpDef {
  enum Trait : unsigned {
    /// Each result element depends on the operand elements at its own (broadcast) position.
    Elementwise = 1U << 0U,
    /// Computes the same function at every position of an image, whatever its size.
    Local = 1U << 1U,
    /// The operands may be reordered.
    Commutative = 1U << 2U,
    /// The result is the first operand's bytes under another shape.
    View = 1U << 3U,
    /// Reads only its operand's shape.
    ShapeOnly = 1U << 4U,
    /// Never folded or merged: it may be random, or runtimes look for it, as for QuantizeLinear.
    Pinned = 1U << 5U,
    /// Calls the maths library, whose last float64 digit varies between machines.
    Transcendental = 1U << 6U,
    /// Only rearranges the elements of its first operand and of those marked OperandSpec::Same.
    /// It implies Picks and Homogeneous, and so does View.
    Moves = 1U << 7U,
    /// Each result element is an element of its data or its filler, so it works on integers too.
    Picks = 1U << 8U,
    /// A positive factor on all of its data comes out as that factor on its results.
    Homogeneous = 1U << 9U,
    /// Its result is a sum or a difference of its operands.
    Sums = 1U << 10U,
    /// Its result is the product of its operands.
    Multiplies = 1U << 11U,
    /// Puts its Filler into the result, or 0 if that is omitted.
    Fills = 1U << 12U,
    /// Slides a window with ONNX's attributes over its first operand.
    Slides = 1U << 13U,
    /// The result is the first operand itself.
    Alias = 1U << 14U,
    /// The result is the first operand in another dtype.
    Converts = 1U << 15U,
    /// Only says how the layers beside it round, as QuantizeLinear and DequantizeLinear do.
    MarksRounding = 1U << 16U,
  };

  std::string name;
  /// Empty for standard ONNX operators.
  std::string domain;
  /// The opsets that this definition describes. With `expand` it also serves earlier ones.
  int since = kFirstOpset;
  int until = kLastOpset;
  std::vector<OperandSpec> operands;
  std::vector<AttrSpec> attrs;
  /// A node with more results is passed through.
  size_t maxOutputs = 1;
  unsigned traits = 0;

  /// Optional. A node whose attributes this refuses is passed through.
  std::function<bool(const Attrs&)> accepts;
  /// Optional. Adds the defaults that depend on the operands, with Attrs::imply.
  std::function<void(const OpCall&, Attrs&)> complete;
  /// The result types, as far as they are known. Throws Error for impossible operands.
  std::function<Types(const OpCall&)> infer;
  /// Optional. The results, given their static types. Throws Unsupported for what it cannot do.
  std::function<Tensors(const OpCall&, const Types&)> run;
  /// Optional. Multiply-accumulates for each element of the first result; called on static types.
  std::function<double(const OpCall&, const Types&)> macsPerElement;
  /// Optional. The node in standard operators, for ONNX output that cannot hold this one.
  std::function<Patch(const Node&)> expand;
  /// Optional. How it runs on WebGPU; called on static types. ceras/shader.hpp fills it in.
  std::function<ShaderCall(const OpCall&, const Types&)> shader;
  /// Optional. How its axes map, given its result types. By default that follows from Elementwise
  /// and View, and Local keeps the batch.
  std::function<AxisRoutes(const OpCall&, const Types&)> routes;
  /// Optional. Which of Picks, Homogeneous and Fills this call has, besides the operator's traits.
  std::function<unsigned(const OpCall&)> traitsOf;
  /// Optional, for an element-wise operator of two operands: what it does to that one if the other
  /// is this number. Nothing if that is not affine.
  std::function<std::optional<AffineMap>(size_t operand, double other)> affine;
  /// Optional, for an operator that multiplies by weights.
  std::function<LinearForm(const Attrs&)> linear;

  /// Set by the registry, if `name` alone stands for an operator of another domain.
  bool qualified = false;

  /// What patches, rules and Node::is call it: its name, or else "domain::name".
  std::string key() const { return qualified ? domain + "::" + name : name; }
  bool has(Trait trait) const { return (traits & trait) != 0; }
};

class OpRegistry {
 public:
  /// A registry that holds the built-in operators.
  static OpRegistry builtin();

  /// Throws Error if its domain has an operator of that name.
  void add(OpDef op);
  /// The definition for a model of that ONNX opset, or null.
  const OpDef* find(std::string_view domain, std::string_view name, int64_t opset) const;
  /// The same, by its OpDef::key().
  const OpDef* find(std::string_view key, int64_t opset) const;
  const std::deque<OpDef>& all() const { return ops_; }

 private:
  std::deque<OpDef> ops_;
  std::multimap<std::string, size_t, std::less<>> byName_;
};

}  // namespace ceras
