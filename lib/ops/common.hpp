// What operator definitions share: schema shorthands, shape arithmetic and kernel plumbing.
#pragma once

#include "ceras/op.hpp"
#include "ir/dtype.hpp"
#include "ops/facts.hpp"
#include "ops/lowering.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"

namespace ceras::ops {

// Schemas

/// AttrSpec::since for an attribute that only Ceras JSON has.
inline constexpr int kCerasOnly = 1000;

OperandSpec operand(std::string name, OperandSpec::Element element = OperandSpec::Any);
OperandSpec optionalOperand(std::string name, OperandSpec::Element element = OperandSpec::Any);
OperandSpec variadicOperand(std::string name);
OperandSpec withRole(OperandSpec::Role role, OperandSpec spec);
/// `spec`, which was an attribute before `opset`.
OperandSpec onceAttribute(int opset, OperandSpec spec, std::string attribute = {});

AttrSpec intAttr(std::string name, int64_t fallback, int since = 0);
AttrSpec floatAttr(std::string name, float fallback, int since = 0);
AttrSpec textAttr(std::string name, std::string fallback, int since = 0);
AttrSpec optionalAttr(std::string name, AttrValue kind, int since = 0);
AttrSpec requiredAttr(std::string name, AttrValue kind);

// Shape rules

/// The shape rule of an operator whose result is typed like its first operand.
Types likeFirstOperand(const OpCall& call);
/// `axis` in [-rank, rank), counted from the front. Throws Error outside that range.
int64_t normalizeAxis(int64_t axis, int64_t rank);
/// Also refuses an axis that is listed twice.
Ints normalizeAxes(Ints axes, int64_t rank);
/// 0, 1, ..., count - 1.
Ints indexRange(int64_t count);
bool contains(const Ints& list, int64_t item);
bool allEqual(const Ints& list, int64_t item);
/// NumPy's broadcasting.
Shape broadcast(const Shape& a, const Shape& b);
/// Throws Error if two dimensions that must agree do not; returns the better known one.
Dim unify(const Dim& a, const Dim& b, std::string_view what);
/// Throws Error if the operand's rank is known and is not `rank`.
void expectRank(const OpCall& call, size_t index, int64_t rank, std::string_view name);
/// Unknown unless all factors are numbers, or all but one are 1.
Dim dimProduct(std::span<const Dim> dims);
/// The operand's elements, if it is present and constant.
std::optional<Ints> constantInts(const OpCall& call, size_t index);
/// The elements of a short integer operand as far as they are known, if their number is.
std::optional<std::vector<Dim>> symbolicInts(const OpCall& call, size_t index);

// Kernels

/// ONNX leaves a float that is out of an integer type's range undefined, so this throws
/// Unsupported.
void expectInRange(const Tensor& x, DType dtype);
/// Constant folding leaves a layer to the runtime if `disputed`; `what` says about what.
void refuseToFoldIf(bool disputed, const OpCall& call, std::string_view what);

int64_t productOf(const Ints& shape, int64_t first, int64_t last);
/// `count` offsets from `first` on, `step` apart.
Ints offsets(int64_t count, int64_t step, int64_t first = 0);
/// `count` elements of the flattened `x`, from `first` on and `step` apart.
Tensor strided(const Tensor& x, int64_t first, int64_t count, int64_t step);
Tensor transposed(const Tensor& x, const Ints& permutation);
Tensor broadcastTo(const Tensor& x, const Ints& shape);

// One for each file of definitions.
void addActivations(OpRegistry& registry);
void addBinary(OpRegistry& registry);
void addBoxes(OpRegistry& registry);
void addConstants(OpRegistry& registry);
void addConvolutions(OpRegistry& registry);
void addCumulative(OpRegistry& registry);
void addFrame(OpRegistry& registry);
void addGridSample(OpRegistry& registry);
void addIndexing(OpRegistry& registry);
void addIntegerLayers(OpRegistry& registry);
void addMatrixProducts(OpRegistry& registry);
void addMovement(OpRegistry& registry);
void addNormalizations(OpRegistry& registry);
void addPools(OpRegistry& registry);
void addQonnx(OpRegistry& registry);
void addQuantization(OpRegistry& registry);
void addQuantizedOperators(OpRegistry& registry);
void addRecurrent(OpRegistry& registry);
void addReductions(OpRegistry& registry);
void addReshapes(OpRegistry& registry);
void addResize(OpRegistry& registry);
void addRuntimeFusions(OpRegistry& registry);
void addSelections(OpRegistry& registry);
void addSliceAndPad(OpRegistry& registry);
void addSparseConstant(OpRegistry& registry);
void addTfliteLayers(OpRegistry& registry);
void addUnary(OpRegistry& registry);

}  // namespace ceras::ops
