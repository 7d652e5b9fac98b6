// Element-wise operators with several operands, which broadcast as in NumPy.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

/// y[i] = f(a[i * aStep], b[i * bStep]), where a step is 0 or 1.
template <class T>
using RowKernel = void (*)(const T* a, int64_t aStep, const T* b, int64_t bStep, T* y, int64_t n);

template <class F, class T>
void combineRow(const T* a, int64_t aStep, const T* b, int64_t bStep, T* y, int64_t n) {
  for (int64_t i = 0; i < n; ++i) y[i] = static_cast<T>(F{}(a[i * aStep], b[i * bStep]));
}

/// The strides with which to read a tensor of shape `from` as one of the given rank.
Ints broadcastStrides(const Ints& from, size_t rank) {
  Ints strides = stridesOf(from);
  for (size_t i = 0; i < from.size(); ++i) strides[i] = from[i] == 1 ? 0 : strides[i];
  strides.insert(strides.begin(), rank - from.size(), 0);
  return strides;
}

template <class T>
Tensor combine(RowKernel<T> kernel, const Tensor& left, const Tensor& right, const Ints& shape) {
  const Tensor a = left.as(kDTypeOf<T>);
  const Tensor b = right.as(kDTypeOf<T>);
  Tensor y = Tensor::allocate(kDTypeOf<T>, shape);
  const Ints aStrides = broadcastStrides(a.shape(), shape.size());
  const Ints bStrides = broadcastStrides(b.shape(), shape.size());
  // The trailing axes along which both operands step evenly form one row.
  size_t outer = shape.size();
  const int64_t aStep = outer > 0 ? aStrides.back() : 0;
  const int64_t bStep = outer > 0 ? bStrides.back() : 0;
  int64_t row = 1;
  while (outer > 0 && aStrides[outer - 1] == aStep * row && bStrides[outer - 1] == bStep * row)
    row *= shape[--outer];
  for (int64_t at = 0; at < y.size(); at += row) {
    int64_t aAt = 0;
    int64_t bAt = 0;
    int64_t rest = at / row;
    for (size_t axis = outer; axis-- > 0; rest /= shape[axis]) {
      aAt += rest % shape[axis] * aStrides[axis];
      bAt += rest % shape[axis] * bStrides[axis];
    }
    kernel(a.data<T>() + aAt, aStep, b.data<T>() + bAt, bStep, y.mutableData<T>() + at, row);
  }
  return y;
}

/// Applies `F` to integers as unsigned, so that overflow wraps.
template <class F>
struct Wrapping {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(F{}(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
    } else {
      return F{}(a, b);
    }
  }
};

struct Quotient {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) fail("integer division by zero");
      if (b == -1) return Wrapping<std::minus<>>{}(T{0}, a);
    }
    return a / b;
  }
};

/// The result has the dividend's sign, or with `Floored` the divisor's.
template <bool Floored>
struct Remainder {
  template <class T>
  T operator()(T a, T b) const {
    T rest = 0;
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) fail("integer division by zero");
      if (b != -1) rest = a % b;
    } else {
      rest = std::fmod(a, b);
    }
    return Floored && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
};

struct Power {
  template <class T>
  T operator()(T a, T b) const {
    return std::pow(a, b);
  }
};

template <bool Largest>
struct Extreme {
  template <class T>
  T operator()(T a, T b) const {
    return std::isnan(a) || (Largest ? a > b : a < b) ? a : b;
  }
};

struct Leak {
  template <class T>
  T operator()(T x, T slope) const {
    return x < 0 ? Wrapping<std::multiplies<>>{}(x, slope) : x;
  }
};

struct RowKernels {
  RowKernel<float> onFloats;
  RowKernel<double> onDoubles;
  RowKernel<int64_t> onIntegers;
};

template <class F>
constexpr RowKernels kKernelsOf{combineRow<F>, combineRow<F>, combineRow<F>};

/// Folds the operands from left to right.
Tensor foldOperands(const RowKernels& row, const OpCall& call, const TensorType& out) {
  const DType dtype = call.type(0).dtype;
  if (!isFloat(dtype) && !fitsInt64(dtype))
    fail<Unsupported>("there is no kernel for {}", nameOf(dtype));
  Tensor y = call.value(0);
  for (size_t i = 1; i < call.operands.size(); ++i) {
    if (!isFloat(dtype)) {
      y = combine(row.onIntegers, y, call.value(i), out.dims());
    } else if (dtype == DType::Float32) {  // These kernels are exact, or correctly rounded.
      y = combine(row.onFloats, y, call.value(i), out.dims());
    } else {
      y = combine(row.onDoubles, y, call.value(i), out.dims());
    }
  }
  return y.as(out.dtype);
}

TensorType broadcastOperands(const OpCall& call, DType dtype) {
  Shape shape;
  for (const Operand& operand : call.operands) {
    if (!operand.type.shape) return {dtype};
    shape = broadcast(shape, *operand.type.shape);
  }
  return {dtype, std::move(shape)};
}

Types inferArithmetic(const OpCall& call) {
  const DType first = call.type(0).dtype;
  const DType last = call.operands.back().type.dtype;
  return {broadcastOperands(call, first == DType::Unknown ? last : first)};
}

/// What an operator makes of one element of each operand, where shapes are being computed with.
using SymbolicRule = std::function<Dim(const std::vector<Dim>&)>;

Types withContents(const OpCall& call, TensorType out, const SymbolicRule& rule) {
  const bool symbolic = std::any_of(call.operands.begin(), call.operands.end(),
                                    [](const Operand& operand) { return operand.type.contents; });
  if (!rule || !symbolic || !out.isStatic()) return {out};
  std::vector<std::vector<Dim>> operands;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    auto elements = symbolicInts(call, i);
    if (!elements) return {out};
    operands.push_back(std::move(*elements));
  }
  out.contents.emplace();
  for (int64_t i = 0; i < product(out.dims()); ++i) {
    std::vector<Dim> elements;
    elements.reserve(operands.size());
    for (const auto& operand : operands) elements.push_back(operand[i % operand.size()]);
    out.contents->push_back(rule(elements));
  }
  return {out};
}

OpDef defineBinary(std::string name, unsigned traits, RowKernels row, int since = kFirstOpset) {
  return {.name = std::move(name),
          .since = since,
          .operands = {operand("a"), operand("b", OperandSpec::Same)},
          .traits = OpDef::Elementwise | traits,
          .infer = inferArithmetic,
          .run = [row](const OpCall& call, const Types& out) -> Tensors {
            return {foldOperands(row, call, out[0])};
          }};
}

/// `neutral` as the second operand, or as either if the operator commutes, changes nothing.
OpDef defineArithmetic(std::string name, unsigned traits, RowKernels row, int64_t neutral) {
  OpDef op = defineBinary(std::move(name), traits, row);
  op.infer = [=](const OpCall& call) {
    return withContents(call, inferArithmetic(call)[0], [=](const std::vector<Dim>& in) -> Dim {
      if (in[1].is(neutral)) return in[0];
      if (in[0].is(neutral) && traits == OpDef::Commutative) return in[1];
      if (!in[0].known() || !in[1].known() || (in[1].is(0) && traits == 0)) return {};
      const int64_t a = in[0].value();
      const int64_t b = in[1].value();
      int64_t result = 0;
      row.onIntegers(&a, 0, &b, 0, &result, 1);
      return result;
    });
  };
  return op;
}

OpDef defineVariadic(std::string name, RowKernels row) {
  OpDef op = defineBinary(std::move(name), OpDef::Commutative, row);
  op.operands = {variadicOperand("inputs")};
  return op;
}

OpDef definePredicate(std::string name, RowKernels row, int since = kFirstOpset,
                      const SymbolicRule& rule = {}) {
  OpDef op = defineBinary(std::move(name), 0, row, since);
  op.infer = [rule](const OpCall& call) {
    return withContents(call, broadcastOperands(call, DType::Bool), rule);
  };
  return op;
}

/// A symbol is a dimension, so it is never the -1 that exporters compare shapes with.
Dim symbolicEqual(const std::vector<Dim>& in) {
  if (in[0].sameAs(in[1])) return 1;
  if (in[0].known() && in[1].known()) return 0;
  const auto apart = [](const Dim& a, const Dim& b) { return a.isSymbol() && b.value() < 0; };
  return apart(in[0], in[1]) || apart(in[1], in[0]) ? Dim(0) : Dim();
}

OpDef defineMod() {
  OpDef op = defineBinary("Mod", 0, {}, 10);
  op.attrs = {intAttr("fmod", 0)};
  op.run = [](const OpCall& call, const Types& out) -> Tensors {
    const bool floored = call.attrs.integer("fmod") == 0;
    return {foldOperands(floored ? kKernelsOf<Remainder<true>> : kKernelsOf<Remainder<false>>, call,
                         out[0])};
  };
  return op;
}

OpDef definePow() {
  return {.name = "Pow",
          .operands = {operand("a"), operand("b")},
          .traits = OpDef::Elementwise | OpDef::Transcendental,
          .infer = [](const OpCall& call) -> Types {
            return {broadcastOperands(call, call.type(0).dtype)};
          },
          .run = [](const OpCall& call, const Types& out) -> Tensors {
            const Tensor y =
                combine<double>(combineRow<Power>, call.value(0), call.value(1), out[0].dims());
            const auto inexact = [](double v) { return !(std::abs(v) < 0x1p53); };
            if (!isFloat(out[0].dtype) &&
                std::any_of(y.data<double>(), y.data<double>() + y.size(), inexact))
              fail<Unsupported>("there is no kernel for integer powers above 2^53");
            return {y.as(out[0].dtype)};
          }};
}

OpDef defineMean() {
  OpDef op = defineVariadic("Mean", {});
  op.run = [](const OpCall& call, const Types& out) -> Tensors {
    const Tensor sum = foldOperands(kKernelsOf<Wrapping<std::plus<>>>, call, out[0]);
    const Tensor count = Tensor::scalar(DType::Float64, static_cast<double>(call.operands.size()));
    return {combine<double>(combineRow<Quotient>, sum, count, sum.shape()).as(out[0].dtype)};
  };
  return op;
}

Types inferWhere(const OpCall& call) {
  if (contradicts({call.type(1).dtype}, {call.type(2).dtype}))
    fail("its choices are {} and {}", call.type(1).str(), call.type(2).str());
  return withContents(call, broadcastOperands(call, call.type(1).dtype),
                      [](const std::vector<Dim>& in) {
                        return !in[0].known() ? Dim() : in[0].is(0) ? in[2] : in[1];
                      });
}

Tensors runWhere(const OpCall& call, const Types& out) {
  const Ints shape = out[0].dims();
  const Tensor condition = broadcastTo(call.value(0).as(DType::Bool), shape);
  const Tensor a = broadcastTo(call.value(1), shape);
  const Tensor b = broadcastTo(call.value(2), shape);
  Tensor y = Tensor::allocate(out[0].dtype, shape);
  const int64_t size = bitsOf(y.dtype()) / 8;
  if (size == 0) fail<Unsupported>("there is no kernel for {}", nameOf(y.dtype()));
  for (int64_t i = 0; i < y.size(); ++i) {
    const Tensor& chosen = condition.data<uint8_t>()[i] != 0 ? a : b;
    std::memcpy(y.mutableData<char>() + i * size, chosen.data<char>() + i * size, size);
  }
  return {y};
}

}  // namespace

void addBinary(OpRegistry& registry) {
  constexpr RowKernels kSum = kKernelsOf<Wrapping<std::plus<>>>;
  constexpr RowKernels kProduct = kKernelsOf<Wrapping<std::multiplies<>>>;
  registry.add(defineArithmetic("Add", OpDef::Commutative, kSum, 0));
  registry.add(defineArithmetic("Sub", 0, kKernelsOf<Wrapping<std::minus<>>>, 0));
  registry.add(defineArithmetic("Mul", OpDef::Commutative, kProduct, 1));
  registry.add(defineArithmetic("Div", 0, kKernelsOf<Quotient>, 1));
  registry.add(defineBinary("PRelu", 0, kKernelsOf<Leak>));
  registry.add(defineMod());
  registry.add(definePow());
  registry.add(defineVariadic("Sum", kSum));
  registry.add(defineVariadic("Max", kKernelsOf<Extreme<true>>));
  registry.add(defineVariadic("Min", kKernelsOf<Extreme<false>>));
  registry.add(defineMean());
  registry.add(definePredicate("Equal", kKernelsOf<std::equal_to<>>, kFirstOpset, symbolicEqual));
  registry.add(definePredicate("Less", kKernelsOf<std::less<>>));
  registry.add(definePredicate("Greater", kKernelsOf<std::greater<>>));
  registry.add(definePredicate("LessOrEqual", kKernelsOf<std::less_equal<>>, 12));
  registry.add(definePredicate("GreaterOrEqual", kKernelsOf<std::greater_equal<>>, 12));
  registry.add(definePredicate("And", kProduct));
  registry.add(definePredicate("Or", kSum));
  registry.add(definePredicate("Xor", kKernelsOf<std::not_equal_to<>>));
  registry.add({.name = "Where",
                .since = 9,
                .operands = {operand("condition"), operand("a"), operand("b")},
                .traits = OpDef::Elementwise,
                .infer = inferWhere,
                .run = runWhere});
}

}  // namespace ceras::ops
