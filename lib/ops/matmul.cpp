// Gemm:   y[M, N] = activation(alpha * a[M, K] * b[K, N] + beta * c), either factor transposed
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

Types inferGemm(const OpCall& call) {
  expectRank(call, 0, 2, "the input");
  expectRank(call, 1, 2, "the weight");
  const int64_t transA = flagOf(call, "transA");
  const int64_t transB = flagOf(call, "transB");
  unify(call.type(0).dim(1 - transA), call.type(1).dim(transB), kInnerSizes);
  const TensorType y{productType(call),
                     Shape{call.type(0).dim(transA), call.type(1).dim(1 - transB)}};
  if (call.has(2) && call.type(2).shape &&
      contradicts(y, {y.dtype, broadcast(*y.shape, *call.type(2).shape)}))
    fail("the bias {} does not broadcast to the result {}", call.type(2).str(), y.str());
  return {y};
}

Arrays lowerGemm(const Site& site) {
  plan::Builder& build = site.build;
  const auto factor = [&](size_t index, std::string_view flag) {
    return flagOf(site.call, flag) != 0 ? site.floats(index).transposed({1, 0})
                                        : site.floats(index);
  };
  const auto scaled = [&](const Array& x, std::string_view name) {
    const float scale = site.call.attrs.real(name);
    return !x || scale == 1
               ? x
               : build.binary(kernels::Binary::Mul, x, Array::scalar(x.dtype(), scale));
  };
  const Array a = factor(0, "transA");
  const Array b = factor(1, "transB");
  const Array c = scaled(site.floats(2), "beta");
  const Activation activation = fusedActivation(site.call.attrs);
  if (site.call.attrs.real("alpha") == 1 && (c.rank() < 2 || c.shape[0] == 1))
    return site.finish(build.matmul(a, b, c, activation));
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

Arrays lowerMatMul(const Site& site) {
  Array a = site.floats(0);
  Array b = site.floats(1);
  if (a.rank() == 1) a = site.build.reshape(a, {1, a.size()});
  if (b.rank() == 1) b = site.build.reshape(b, {b.size(), 1});
  return site.finish(site.build.matmul(a, b));
}

}  // namespace

void addMatrixProducts(OpRegistry& registry) {
  registry.add({.name = "Gemm",
                .operands = {operand("x"), operand("weight", OperandSpec::Same),
                             optionalOperand("bias", OperandSpec::Same)},
                .attrs = withFusedActivation({floatAttr("alpha", 1), floatAttr("beta", 1),
                                              intAttr("transA", 0), intAttr("transB", 0)}),
                .infer = inferGemm,
                .run = Lowered{lowerGemm},
                .macsPerElement = [](const OpCall& call, const Types&) {
                  return static_cast<double>(call.type(1).dim(flagOf(call, "transB")).value());
                }});
  registry.add({.name = "MatMul",
                .operands = {operand("a"), operand("b", OperandSpec::Same)},
                .infer = inferMatMul,
                .run = Lowered{lowerMatMul},
                .macsPerElement = [](const OpCall& call, const Types&) {
                  return static_cast<double>(call.type(0).dims().back());
                }});
}

}  // namespace ceras::ops
