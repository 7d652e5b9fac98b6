// Operators that read or write at listed positions: GatherElements, GatherND and ScatterND.
#include <algorithm>
#include <limits>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

using kernels::Binary;
using kernels::Scatter;

Types inferGatherElements(const OpCall& call) {
  const TensorType& x = call.type(0);
  const TensorType& indices = call.type(1);
  if (!x.shape) return {{x.dtype, indices.shape}};
  expectRank(call, 1, x.rank(), "the indices");
  const int64_t axis = normalizeAxis(call.attrs.integer("axis"), x.rank());
  for (int64_t i = 0; i < x.rank(); ++i) {
    if (i != axis && x.dim(i).known() && indices.dim(i).known() &&
        indices.dim(i).value() > x.dim(i).value())
      fail("the indices {} are larger than the input {} on axis {}", indices.str(), x.str(), i);
  }
  return {{x.dtype, indices.shape.value_or(Shape(x.rank()))}};
}

Arrays lowerGatherElements(const CallSite& site) {
  const Array& x = site.operands[0];
  const int64_t axis = normalizeAxis(site.call.attrs.integer("axis"), x.rank());
  return {site.build.takeElements(x, axis, site.operand(1, DType::Int64))};
}

/// The type of the slices of operand 0 that the tuples in operand 1 address, behind the axes that
/// the two share.
TensorType addressedType(const OpCall& call, int64_t shared) {
  const TensorType& x = call.type(0);
  const TensorType& tuples = call.type(1);
  if (x.rank() == 0 || tuples.rank() == 0)
    fail("neither the input nor the indices may be a scalar");
  if (shared < 0 || (x.shape && shared >= x.rank()) || (tuples.shape && shared >= tuples.rank()))
    fail("batch_dims is {} for the input {} and the indices {}", shared, x.str(), tuples.str());
  const Dim length = tuples.dim(tuples.rank() - 1);
  if (!x.shape || !length.known()) return {x.dtype};
  if (length.value() > x.rank() - shared)
    fail("the indices {} address more axes than the input {} has", tuples.str(), x.str());
  Shape shape(tuples.shape->begin(), tuples.shape->end() - 1);
  for (int64_t i = 0; i < shared; ++i)
    shape[i] = unify(shape[i], x.dim(i), "the batch axes of the indices and of the input");
  shape.insert(shape.end(), x.shape->begin() + shared + length.value(), x.shape->end());
  return {x.dtype, shape};
}

/// Operand 0 as a matrix of slices, and the row that each tuple addresses.
struct AddressedRows {
  AddressedRows(const CallSite& site, int64_t shared) {
    const Ints& shape = site.operands[0].shape;
    const Array tuples = site.operand(1, DType::Int64);
    const int64_t end = shared + tuples.shape.back();
    Ints strides;
    for (int64_t axis = 0; axis < end; ++axis) strides.push_back(productOf(shape, axis + 1, end));
    strides.insert(strides.begin() + shared, tuples.rank() - 1 - shared, 0);
    rows = site.build.locate(tuples, {shape.begin() + shared, shape.begin() + end}, strides);
    matrix = site.build.reshape(
        site.operands[0], {productOf(shape, 0, end), productOf(shape, end, std::ssize(shape))});
  }

  Array matrix;
  Array rows;
};

Arrays lowerGatherND(const CallSite& site) {
  const AddressedRows addressed(site, site.call.attrs.integer("batch_dims"));
  return site.finish(site.build.take(addressed.matrix, 0, addressed.rows));
}

Types inferScatterND(const OpCall& call) {
  const TensorType expected = addressedType(call, 0);
  if (contradicts(expected, call.type(2)))
    fail("the updates must be {}, but are {}", expected.str(), call.type(2).str());
  return likeFirstOperand(call);
}

/// The mean of each element of `x` and its updates, even if their sum overflows. That of integers
/// is rounded down.
Array scatteredMean(plan::Builder& build, const Array& x, const Array& rows, const Array& updates) {
  const Array one = Array::scalar(x.dtype(), 1);
  const Array counts = build.scatter(Scatter::Add, one.expanded({x.shape[0], 1}), rows,
                                     one.expanded({rows.size(), 1}));
  const Array updateCounts = build.take(counts, 0, rows);
  const auto sumByCounts = [&](Binary::Operation operation) {
    return build.scatter(Scatter::Add, build.binary(operation, x, counts), rows,
                         build.binary(operation, updates, updateCounts));
  };
  const Array shares = sumByCounts(Binary::Div);
  if (!isFloat(x.dtype())) {
    const Array rest = sumByCounts(Binary::Rem);
    const Array whole = build.binary(Binary::Sub, rest, build.binary(Binary::Mod, rest, counts));
    return build.binary(Binary::Add, shares, build.binary(Binary::Div, whole, counts));
  }
  const Array sum = build.scatter(Scatter::Add, x, rows, updates);
  const Array fits = build.binary(Binary::LessOrEqual, build.unary(kernels::Unary::Abs, sum),
                                  Array::scalar(x.dtype(), std::numeric_limits<float>::max()));
  return build.choose(fits, build.binary(Binary::Div, sum, counts), shares);
}

std::optional<Scatter::Operation> operationOf(const Attrs& attrs) {
  const std::string& reduction = attrs.text("reduction");
  if (reduction == "none") return Scatter::Replace;
  if (reduction == "add") return Scatter::Add;
  if (reduction == "mul") return Scatter::Mul;
  if (reduction == "max") return Scatter::Max;
  if (reduction == "min") return Scatter::Min;
  return std::nullopt;
}

bool hasRepeats(const Tensor& rows) {
  Ints sorted = rows.values<int64_t>();
  std::sort(sorted.begin(), sorted.end());
  return std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end();
}

Arrays lowerScatterND(const CallSite& site) {
  plan::Builder& build = site.build;
  const std::string& reduction = site.call.attrs.text("reduction");
  const auto [matrix, rows] = AddressedRows(site, 0);
  if (rows.size() == 0) return {site.operands[0]};
  if (site.call.portable)
    refuseToFoldIf(hasRepeats(build.tensor(rows)), site.call, "an index that is listed twice");
  const DType dtype = reduction == "none" ? matrix.dtype() : build.exactType(matrix.dtype());
  const Array x = build.cast(matrix, dtype);
  const Array updates = build.reshape(site.operand(2, dtype), {rows.size(), x.shape[1]});
  if (reduction == "mean") {
    if (matrix.dtype() == DType::Bool) fail("booleans have no mean");
    return site.finish(scatteredMean(build, x, rows, updates));
  }
  return site.finish(build.scatter(operationOf(site.call.attrs).value(), x, rows, updates));
}

}  // namespace

void addIndexing(OpRegistry& registry) {
  registry.add({.name = "GatherElements",
                .since = 11,
                .operands = {operand("x"), operand("indices", OperandSpec::Index)},
                .attrs = {intAttr("axis", 0)},
                .traits = OpDef::Moves,
                .infer = inferGatherElements,
                .run = Lowered{lowerGatherElements},
                .routes = [](const OpCall& call, const Types& results) {
                  AxisRoutes routes = broadcastAxes(call, results);
                  if (routes.empty()) return routes;
                  const int64_t picked =
                      normalizeAxis(call.attrs.integer("axis"), results[0].rank());
                  std::erase_if(routes, [&](const AxisRoute& route) {
                    return route.operand == 0 && route.axis == picked;
                  });
                  return routes;
                }});
  registry.add({.name = "GatherND",
                .since = 11,
                .operands = {operand("x"), operand("indices", OperandSpec::Index)},
                .attrs = {intAttr("batch_dims", 0, 12)},
                .traits = OpDef::Moves,
                .infer = [](const OpCall& call) -> Types {
                  return {addressedType(call, call.attrs.integer("batch_dims"))};
                },
                .run = Lowered{lowerGatherND}});
  registry.add({.name = "ScatterND",
                .since = 11,
                .operands = {operand("x"), operand("indices", OperandSpec::Index),
                             operand("updates", OperandSpec::Same)},
                .attrs = {textAttr("reduction", "none", 16)},
                .accepts =
                    [](const Attrs& attrs) {
                      return attrs.text("reduction") == "mean" || operationOf(attrs);
                    },
                .infer = inferScatterND,
                .run = Lowered{lowerScatterND}});
}

}  // namespace ceras::ops
