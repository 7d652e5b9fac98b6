// Gemm:   y[..., N] = activation(alpha * a[..., K] * b[K, N] + beta * c), either factor transposed
// MatMul: NumPy's matmul
#include <algorithm>

#include "ops/activation.hpp"
#include "ops/common.hpp"

namespace ceras::ops {
namespace {

constexpr std::string_view kInnerSizes = "the inner sizes of the two matrices";

int64_t flagOf(const OpCall& call, std::string_view name) {
  return call.attrs.integer(name) != 0 ? 1 : 0;
}

DType productType(const OpCall& call) {
  return call.type(call.type(0).dtype == DType::Unknown ? 1 : 0).dtype;
}

/// Where each axis of the left factor is in the operand.
Ints leftAxes(const OpCall& call, int64_t rank) {
  Ints axes = indexRange(rank);
  if (rank > 1 && flagOf(call, "transA") != 0) std::swap(axes[rank - 2], axes[rank - 1]);
  return axes;
}

Types inferGemm(const OpCall& call, bool anyRank) {
  if (!anyRank) expectRank(call, 0, 2, "the input");
  expectRank(call, 1, 2, "the weight");
  const int64_t rank = anyRank ? call.type(0).rank() : 2;
  if (rank == 0) fail("the input is a scalar");
  if (rank < 0) return {{productType(call)}};
  const int64_t transB = flagOf(call, "transB");
  TensorType y{productType(call), Shape()};
  for (const int64_t axis : leftAxes(call, rank)) y.shape->push_back(call.type(0).dim(axis));
  unify(y.shape->back(), call.type(1).dim(transB), kInnerSizes);
  y.shape->back() = call.type(1).dim(1 - transB);
  if (call.has(2) && call.type(2).shape &&
      contradicts(y, {y.dtype, broadcast(*y.shape, *call.type(2).shape)}))
    fail("the bias {} does not broadcast to the result {}", call.type(2).str(), y.str());
  return {y};
}

Arrays lowerGemm(const CallSite& site) {
  plan::Builder& build = site.build;
  const auto scaled = [&](const Array& x, std::string_view name) {
    const float scale = site.call.attrs.real(name);
    return !x || scale == 1
               ? x
               : build.binary(kernels::Binary::Mul, x, Array::scalar(x.dtype(), scale));
  };
  Array a = site.floats(0).transposed(leftAxes(site.call, site.operands[0].rank()));
  if (a.rank() == 1) a = build.reshape(a, {1, a.size()});
  const Array b =
      flagOf(site.call, "transB") != 0 ? site.floats(1).transposed({1, 0}) : site.floats(1);
  // With beta 0 the bias is not read, so an infinity in it does no harm.
  const Array c = site.call.attrs.real("beta") == 0 ? Array() : scaled(site.floats(2), "beta");
  const Activation activation = fusedActivation(site.call.attrs);
  if (site.call.attrs.real("alpha") == 1 && (c.rank() < 2 || c.shape.back() == c.size()))
    return site.finish(build.matmul(a, b, c ? build.reshape(c, {c.size()}) : c, activation));
  const Array y = scaled(build.matmul(a, b), "alpha");
  return site.finish(build.activate(c ? build.binary(kernels::Binary::Add, y, c) : y, activation));
}

/// An operand of MatMul as a stack of matrices. A vector is a row on the left, else a column.
struct MatrixStack {
  MatrixStack(Shape shape, bool left) : batch(std::move(shape)) {
    if (batch.empty()) fail("MatMul does not take scalars");
    if (batch.size() == 1) batch.insert(left ? batch.begin() : batch.end(), 1);
    rows = batch[batch.size() - 2];
    columns = batch.back();
    batch.resize(batch.size() - 2);
  }

  Shape batch;
  Dim rows;
  Dim columns;
};

Types inferMatMul(const OpCall& call) {
  if (!call.type(0).shape || !call.type(1).shape) return {{productType(call)}};
  const MatrixStack a(*call.type(0).shape, true);
  const MatrixStack b(*call.type(1).shape, false);
  unify(a.columns, b.rows, kInnerSizes);
  Shape shape = broadcast(a.batch, b.batch);
  if (call.type(0).rank() > 1) shape.push_back(a.rows);
  if (call.type(1).rank() > 1) shape.push_back(b.columns);
  return {{productType(call), shape}};
}

Arrays lowerMatMul(const CallSite& site) {
  Array a = site.floats(0);
  Array b = site.floats(1);
  if (a.rank() == 1) a = site.build.reshape(a, {1, a.size()});
  if (b.rank() == 1) b = site.build.reshape(b, {b.size(), 1});
  return site.finish(site.build.matmul(a, b));
}

/// The rows of the first operand, the columns of the second, and the axes before those. A Gemm's
/// weight is described by its LinearForm, and its bias is broadcast.
AxisRoutes productRoutes(const OpCall& call, const Types& results, bool isGemm) {
  const int64_t last = results[0].rank() - 1;
  if (call.type(0).rank() < 2 || call.type(1).rank() < 2) return {};
  AxisRoutes routes = broadcastAxes(call, results);
  std::erase_if(routes, [&](const AxisRoute& route) {
    if (route.operand == 0) return route.resultAxis == last || (isGemm && flagOf(call, "transA"));
    return route.operand == 1 && (isGemm || route.resultAxis == last - 1);
  });
  return routes;
}

LinearForm gemmForm(const Attrs& attrs) {
  return {.kind = LinearForm::Dense,
          .weightIsByOutput = attrs.integer("transB") != 0,
          .inputIsTransposed = attrs.integer("transA") != 0,
          .alpha = attrs.real("alpha"),
          .beta = attrs.real("beta")};
}

OpDef defineGemm(bool anyRank) {
  return {.name = "Gemm",
          .since = anyRank ? 29 : kFirstOpset,
          .until = anyRank ? kLastOpset : 28,
          .operands = {operand("x"), operand("weight", OperandSpec::Same),
                       optionalOperand("bias", OperandSpec::Same)},
          .attrs = withFusedActivation({floatAttr("alpha", 1), floatAttr("beta", 1),
                                        intAttr("transA", 0), intAttr("transB", 0)}),
          .infer = [=](const OpCall& call) { return inferGemm(call, anyRank); },
          .run = Lowered{lowerGemm},
          .macsPerElement =
              [](const OpCall& call, const Types&) {
                return static_cast<double>(call.type(1).dim(flagOf(call, "transB")).value());
              },
          .routes = [](const OpCall& call,
                       const Types& results) { return productRoutes(call, results, true); },
          .linear = gemmForm};
}

}  // namespace

void addMatrixProducts(OpRegistry& registry) {
  registry.add(defineGemm(false));
  registry.add(defineGemm(true));
  registry.add({.name = "MatMul",
                .operands = {operand("a"), operand("b", OperandSpec::Same)},
                .infer = inferMatMul,
                .run = Lowered{lowerMatMul},
                .macsPerElement =
                    [](const OpCall& call, const Types&) {
                      return static_cast<double>(call.type(0).dims().back());
                    },
                .routes = [](const OpCall& call,
                             const Types& results) { return productRoutes(call, results, false); },
                .linear =
                    [](const Attrs&) {
                      return LinearForm{
                          .kind = LinearForm::Dense, .weightIsByOutput = false, .takesBias = false};
                    }});
}

}  // namespace ceras::ops
