// Reductions: the Reduce family, ArgMax, ArgMin and the global pools.
#include "ops/reduce.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

using Row = std::span<const double>;
using Reducer = std::function<double(Row)>;

double sumOf(Row row, double (*term)(double)) {
  double sum = 0;
  for (const double v : row) sum += term(v);
  return sum;
}

double plainSum(Row row) {
  return sumOf(row, [](double v) { return v; });
}

double squareSum(Row row) {
  return sumOf(row, [](double v) { return v * v; });
}

double rowMean(Row row) { return plainSum(row) / static_cast<double>(row.size()); }

double rowProduct(Row row) {
  double result = 1;
  for (const double v : row) result *= v;
  return result;
}

double rowMax(Row row) {
  return row.empty() ? -std::numeric_limits<double>::infinity()
                     : *std::max_element(row.begin(), row.end());
}

double rowMin(Row row) {
  return row.empty() ? std::numeric_limits<double>::infinity()
                     : *std::min_element(row.begin(), row.end());
}

double logSumExp(Row row) {
  const double largest = rowMax(row);
  if (std::isinf(largest)) return largest;
  double sum = 0;
  for (const double v : row) sum += std::exp(v - largest);
  return largest + std::log(sum);
}

/// Integers are reduced in double too, which is exact while they stay well below 2^53.
void expectExact(const Tensor& wide, DType dtype) {
  if (isFloat(dtype)) return;
  const double limit =
      bitsOf(dtype) == 64 ? 0x1p40 : std::ldexp(1.0, bitsOf(dtype) - (isSigned(dtype) ? 1 : 0));
  for (const double v : Row(wide.data<double>(), wide.size())) {
    if (!(std::abs(v) < limit)) fail<Unsupported>("there is no kernel for integers this large");
  }
}

Tensor reduce(const Tensor& x, const Ints& axes, const TensorType& out, const Reducer& reducer) {
  Ints order = indexRange(x.rank());
  std::stable_partition(order.begin(), order.end(), [&](int64_t a) { return !contains(axes, a); });
  const Tensor rows = transposed(x, order).as(DType::Float64);
  expectExact(rows, x.dtype());
  Tensor y = Tensor::allocate(DType::Float64, out.dims());
  const int64_t length = productOf(rows.shape(), x.rank() - std::ssize(axes), x.rank());
  for (int64_t i = 0; i < y.size(); ++i)
    y.mutableData<double>()[i] = reducer(Row(rows.data<double>() + i * length, length));
  expectExact(y, out.dtype);
  return y.as(out.dtype);
}

TensorType reducedType(const TensorType& x, const std::optional<Ints>& axes, bool keep) {
  if (!x.shape || (!axes && !keep)) return {x.dtype};
  if (!axes) return {x.dtype, Shape(x.rank())};
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!contains(*axes, axis)) {
      shape.push_back(x.dim(axis));
    } else if (keep) {
      shape.emplace_back(1);
    }
  }
  return {x.dtype, shape};
}

OpDef defineReduce(const std::string& name, const Reducer& reducer, unsigned traits = 0) {
  const int axesSince = name == "ReduceSum" ? 13 : 18;
  return {
      .name = name,
      .operands = {operand("x"),
                   onceAttribute(axesSince, optionalOperand("axes", OperandSpec::Index))},
      .attrs = {intAttr("keepdims", 1), intAttr("noop_with_empty_axes", 0, axesSince)},
      .traits = traits,
      .infer = [](const OpCall& call) -> Types {
        return {reducedType(call.type(0), reducedAxes(call), call.attrs.integer("keepdims") != 0)};
      },
      .run = [reducer](const OpCall& call, const Types& out) -> Tensors {
        return {reduce(call.value(0), *reducedAxes(call), out[0], reducer)};
      }};
}

std::optional<Ints> spatialAxes(const TensorType& x) {
  if (!x.shape) return std::nullopt;
  if (x.rank() < 2) fail("the input must have batch and channel axes, but is {}", x.str());
  return offsets(x.rank() - 2, 1, 2);
}

OpDef defineGlobalPool(std::string name, const Reducer& reducer) {
  return {.name = std::move(name),
          .operands = {operand("x")},
          .infer = [](const OpCall& call) -> Types {
            return {reducedType(call.type(0), spatialAxes(call.type(0)), true)};
          },
          .run = [reducer](const OpCall& call, const Types& out) -> Tensors {
            return {reduce(call.value(0), *spatialAxes(call.type(0)), out[0], reducer)};
          }};
}

std::optional<Ints> searchedAxis(const OpCall& call) {
  if (!call.type(0).shape) return std::nullopt;
  return Ints{normalizeAxis(call.attrs.integer("axis"), call.type(0).rank())};
}

OpDef defineArgExtreme(std::string name, double (*extreme)(Row)) {
  return {
      .name = std::move(name),
      .operands = {operand("x")},
      .attrs = {intAttr("axis", 0), intAttr("keepdims", 1), intAttr("select_last_index", 0, 12)},
      .infer = [](const OpCall& call) -> Types {
        return {reducedType({DType::Int64, call.type(0).shape}, searchedAxis(call),
                            call.attrs.integer("keepdims") != 0)};
      },
      .run = [extreme](const OpCall& call, const Types& out) -> Tensors {
        const bool last = call.attrs.integer("select_last_index") != 0;
        return {reduce(call.value(0), *searchedAxis(call), out[0], [=](Row row) {
          const double best = extreme(row);
          return static_cast<double>(last ? row.rend() - std::find(row.rbegin(), row.rend(), best) -
                                                1
                                          : std::find(row.begin(), row.end(), best) - row.begin());
        })};
      }};
}

}  // namespace

std::optional<Ints> reducedAxes(const OpCall& call) {
  const int64_t rank = call.type(0).rank();
  const auto axes = call.has(1) ? constantInts(call, 1) : Ints();
  if (rank < 0 || !axes) return std::nullopt;
  if (axes->empty() && call.attrs.integer("noop_with_empty_axes") == 0) return indexRange(rank);
  Ints unique;
  for (const int64_t axis : *axes) {
    if (!contains(unique, normalizeAxis(axis, rank))) unique.push_back(normalizeAxis(axis, rank));
  }
  return unique;
}

void addReductions(OpRegistry& registry) {
  constexpr unsigned kLibm = OpDef::Transcendental;
  registry.add(defineReduce("ReduceSum", plainSum));
  registry.add(defineReduce("ReduceMean", rowMean));
  registry.add(defineReduce("ReduceMax", rowMax));
  registry.add(defineReduce("ReduceMin", rowMin));
  registry.add(defineReduce("ReduceProd", rowProduct));
  registry.add(defineReduce("ReduceSumSquare", squareSum));
  registry.add(defineReduce("ReduceL1", [](Row row) { return sumOf(row, std::fabs); }));
  registry.add(defineReduce("ReduceL2", [](Row row) { return std::sqrt(squareSum(row)); }));
  registry.add(defineReduce(
      "ReduceLogSum", [](Row row) { return std::log(plainSum(row)); }, kLibm));
  registry.add(defineReduce("ReduceLogSumExp", logSumExp, kLibm));
  registry.add(defineGlobalPool("GlobalAveragePool", rowMean));
  registry.add(defineGlobalPool("GlobalMaxPool", rowMax));
  registry.add(defineArgExtreme("ArgMax", rowMax));
  registry.add(defineArgExtreme("ArgMin", rowMin));
}

}  // namespace ceras::ops
