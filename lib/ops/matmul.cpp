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

template <class T>
kernels::MatrixView<T> viewOf(const Tensor& matrix, bool transpose) {
  const int64_t columns = matrix.shape()[1];
  return {matrix.data<T>(), transpose ? 1 : columns, transpose ? columns : 1};
}

Tensors runGemm(const OpCall& call, const Types& out) {
  const Ints shape = out[0].dims();
  return {computeFloats(call, out[0].dtype, [&]<class T>(T) {
    const Tensor a = load<T>(call, 0);
    const Tensor b = load<T>(call, 1);
    const Tensor c = call.has(2) ? broadcastTo(load<T>(call, 2), shape) : Tensor();
    Tensor result = Tensor::allocate(kDTypeOf<T>, shape);
    T* y = result.mutableData<T>();
    std::fill_n(y, result.size(), T{0});
    kernels::gemm(shape[0], shape[1], a.shape()[1 - flagOf(call, "transA")],
                  viewOf<T>(a, flagOf(call, "transA") != 0),
                  viewOf<T>(b, flagOf(call, "transB") != 0), y, shape[1]);
    const T alpha = call.attrs.real("alpha");
    const T beta = call.attrs.real("beta");
    for (int64_t i = 0; i < result.size(); ++i)
      y[i] = alpha * y[i] + (c ? beta * c.data<T>()[i] : 0);
    kernels::activate(fusedActivation(call.attrs), y, y, result.size());
    return result;
  })};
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

  /// For each matrix of the result, the index of the one here that it reads.
  Ints indices(const Ints& resultBatch) const {
    const Ints own = TensorType{DType::Int64, batch}.dims();
    return broadcastTo(Tensor::of(own, indexRange(product(own))), resultBatch).values<int64_t>();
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

Tensors runMatMul(const OpCall& call, const Types& out) {
  const MatrixStack left(*call.type(0).shape, true);
  const MatrixStack right(*call.type(1).shape, false);
  const Ints batch = TensorType{DType::Int64, broadcast(left.batch, right.batch)}.dims();
  const Ints leftIndices = left.indices(batch);
  const Ints rightIndices = right.indices(batch);
  const int64_t m = left.rows.value();
  const int64_t k = left.columns.value();
  const int64_t n = right.columns.value();
  return {computeFloats(call, out[0].dtype, [&]<class T>(T) {
    const Tensor a = load<T>(call, 0);
    const Tensor b = load<T>(call, 1);
    Tensor y = Tensor::allocate(kDTypeOf<T>, out[0].dims());
    std::fill_n(y.mutableData<T>(), y.size(), T{0});
    for (size_t i = 0; i < leftIndices.size(); ++i) {
      kernels::gemm(m, n, k, {a.data<T>() + leftIndices[i] * m * k, k, 1},
                    {b.data<T>() + rightIndices[i] * k * n, n, 1}, y.mutableData<T>() + i * m * n,
                    n);
    }
    return y;
  })};
}

}  // namespace

void addMatrixProducts(OpRegistry& registry) {
  registry.add({.name = "Gemm",
                .operands = {operand("x"), operand("weight", OperandSpec::Same),
                             optionalOperand("bias", OperandSpec::Same)},
                .attrs = withFusedActivation({floatAttr("alpha", 1), floatAttr("beta", 1),
                                              intAttr("transA", 0), intAttr("transB", 0)}),
                .infer = inferGemm,
                .run = runGemm,
                .macsPerElement = [](const OpCall& call, const Types&) {
                  return static_cast<double>(call.type(1).dim(flagOf(call, "transB")).value());
                }});
  registry.add({.name = "MatMul",
                .operands = {operand("a"), operand("b", OperandSpec::Same)},
                .infer = inferMatMul,
                .run = runMatMul,
                .macsPerElement = [](const OpCall& call, const Types&) {
                  return static_cast<double>(call.type(0).dims().back());
                }});
}

}  // namespace ceras::ops
