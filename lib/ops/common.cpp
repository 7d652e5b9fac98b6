#include "ops/common.hpp"

#include <algorithm>
#include <cmath>

namespace ceras::ops {

OperandSpec operand(std::string name, OperandSpec::Element element) {
  return {std::move(name), element};
}

OperandSpec optionalOperand(std::string name, OperandSpec::Element element) {
  return {std::move(name), element, OperandSpec::Optional};
}

OperandSpec variadicOperand(std::string name) {
  return {std::move(name), OperandSpec::Same, OperandSpec::Variadic};
}

OperandSpec withRole(OperandSpec::Role role, OperandSpec spec) {
  spec.role = role;
  return spec;
}

OperandSpec onceAttribute(int opset, OperandSpec spec, std::string attribute) {
  spec.attributeBefore = opset;
  spec.attribute = std::move(attribute);
  return spec;
}

AttrSpec intAttr(std::string name, int64_t fallback, int since) {
  return {std::move(name), fallback, AttrSpec::Default, since};
}

AttrSpec floatAttr(std::string name, float fallback, int since) {
  return {std::move(name), fallback, AttrSpec::Default, since};
}

AttrSpec textAttr(std::string name, std::string fallback, int since) {
  return {std::move(name), std::move(fallback), AttrSpec::Default, since};
}

AttrSpec optionalAttr(std::string name, AttrValue kind, int since) {
  return {std::move(name), std::move(kind), AttrSpec::Optional, since};
}

AttrSpec requiredAttr(std::string name, AttrValue kind) {
  return {std::move(name), std::move(kind), AttrSpec::Required};
}

Types likeFirstOperand(const OpCall& call) { return {{call.type(0).dtype, call.type(0).shape}}; }

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalizeAxes(Ints axes, int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = normalizeAxis(*axis, rank);
    if (std::find(axes.begin(), axis, *axis) != axis) fail("axis {} is listed twice", *axis);
  }
  return axes;
}

Ints indexRange(int64_t count) { return offsets(count, 1); }

bool contains(const Ints& list, int64_t item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

bool allEqual(const Ints& list, int64_t item) {
  return std::count(list.begin(), list.end(), item) == std::ssize(list);
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& dim = result[a.size() - b.size() + i];
    if (b[i].is(1) || dim.sameAs(b[i])) continue;
    if (dim.known() && !dim.is(1) && b[i].known())
      fail("shapes [{}] and [{}] do not broadcast", shapeText(a, ", "), shapeText(b, ", "));
    if (dim.is(1) || b[i].known()) {
      dim = b[i];
    } else if (!dim.known()) {  // Either may be 1, so this is a new symbol, whatever its name.
      dim = dim.name().empty() || dim.name() != b[i].name() ? Dim()
                                                            : Dim::symbol(std::string(dim.name()));
    }
  }
  return result;
}

Dim unify(const Dim& a, const Dim& b, std::string_view what) {
  if (a.known() && b.known() && a.value() != b.value())
    fail("{} disagree: {} and {}", what, a.value(), b.value());
  return a.known() || (a.isSymbol() && !b.known()) ? a : b;
}

void expectRank(const OpCall& call, size_t index, int64_t rank, std::string_view name) {
  if (call.has(index) && call.type(index).shape && call.type(index).rank() != rank)
    fail("{} must have rank {}, but is {}", name, rank, call.type(index).str());
}

Dim dimProduct(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) {
    if (result.known() && dim.known()) {
      result = checkedMul(result.value(), dim.value());
    } else if (!dim.is(1)) {
      result = result.is(1) ? dim : Dim();
    }
  }
  return result;
}

std::optional<Ints> constantInts(const OpCall& call, size_t index) {
  if (!call.has(index) || !call.value(index)) return std::nullopt;
  return call.value(index).values<int64_t>();
}

std::optional<std::vector<Dim>> symbolicInts(const OpCall& call, size_t index) {
  const TensorType& type = call.type(index);
  if (type.contents) return type.contents;
  if (!type.isStatic() || type.rank() > 1) return std::nullopt;
  const int64_t count = product(type.dims());
  if (count > 2 * kMaxRank) return std::nullopt;
  if (const auto known = constantInts(call, index)) return Shape(known->begin(), known->end());
  return std::vector<Dim>(count);
}

void expectInRange(const Tensor& x, DType dtype) {
  const auto before = x.values<double>();
  const auto after = x.as(dtype).values<double>();
  if (!std::equal(before.begin(), before.end(), after.begin(),
                  [](double a, double b) { return std::trunc(a) == b; }))
    fail<Unsupported>("a value is outside the range of {}", nameOf(dtype));
}

void refuseToFoldIf(bool disputed, const OpCall& call, std::string_view what) {
  if (disputed && call.portable) fail<Unsupported>("runtimes disagree on {}", what);
}

int64_t productOf(const Ints& shape, int64_t first, int64_t last) {
  return product(std::span(shape).subspan(first, last - first));
}

Ints offsets(int64_t count, int64_t step, int64_t first) {
  Ints table(count);
  for (int64_t i = 0; i < count; ++i) table[i] = first + i * step;
  return table;
}

Tensor strided(const Tensor& x, int64_t first, int64_t count, int64_t step) {
  return plan::Builder().tensor(Array::of(x.reshaped({x.size()})).sliced(0, first, count, step));
}

Tensor transposed(const Tensor& x, const Ints& permutation) {
  if (std::is_sorted(permutation.begin(), permutation.end())) return x;
  return plan::Builder().tensor(Array::of(x).transposed(permutation));
}

Tensor broadcastTo(const Tensor& x, const Ints& shape) {
  return x.shape() == shape ? x : plan::Builder().tensor(Array::of(x).expanded(shape));
}

}  // namespace ceras::ops
