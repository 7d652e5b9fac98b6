// The builder's element-wise operations, movement and reductions.
#include "plan/builder.hpp"

#include <algorithm>

#include "ir/dtype.hpp"
#include "plan/walk.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"

namespace ceras::plan {
namespace {

[[noreturn]] void failWithoutKernel(DType dtype) {
  fail<Unsupported>("there is no kernel for {}", nameOf(dtype));
}

int64_t elementSize(DType dtype) {
  if (bitsOf(dtype) < 8) failWithoutKernel(dtype);
  return bitsOf(dtype) / 8;
}

Step copyStep(const Array& from, const Array& to) { return {copyOf(from, to), {from}, {to}}; }

void makeConstant(Buffer& buffer) {
  buffer.kind = Buffer::Constant;
  buffer.elements = Tensor::allocate(buffer.dtype, {buffer.count});
}

void runNow(const Step& step) {
  thread_local kernels::Context context;
  std::vector<void*> addresses;
  for (const Arrays* arrays : {&step.inputs, &step.outputs}) {
    for (const Array& x : *arrays) {
      addresses.push_back(x ? x.buffer->elements.mutableData<std::byte>() + x.byteOffset()
                            : nullptr);
    }
  }
  execute(context, step, addresses);
}

/// How many different elements it reads.
int64_t distinctElements(const Array& x) {
  int64_t count = 1;
  for (int64_t axis = 0; axis < x.rank(); ++axis) count *= x.strides[axis] == 0 ? 1 : x.shape[axis];
  return count;
}

/// The operand whose layout the result takes. Constants follow, since they move for free.
bool leadsLess(const Array& a, const Array& b) {
  return std::pair(!a.isConstant(), distinctElements(a)) <
         std::pair(!b.isConstant(), distinctElements(b));
}

int64_t sizeOfAxes(const Ints& shape, Ints::const_iterator first, Ints::const_iterator last) {
  int64_t size = 1;
  for (; first != last; ++first) size *= shape[*first];
  return size;
}

}  // namespace

kernels::Copy copyOf(const Array& from, const Array& to) {
  constexpr int64_t kFewRows = 8;
  Walk walk({from, to}, to.order());
  // The kernel's own loops are the last two. Beside the one that writes neighbours comes the one
  // that reads them, or else one that is long.
  const int inner = walk.loops.count - 1;
  const int64_t* reads = walk.strides[0].data();
  const int64_t* sizes = walk.loops.sizes.data();
  auto rows = reads[inner] == 1 ? inner : std::find(reads, reads + inner, 1) - reads;
  const auto isLong = [&](int64_t loop) { return sizes[loop] >= kFewRows; };
  if (inner > 0 && !isLong(std::min<int64_t>(rows, inner - 1)) &&
      (rows == inner || !isLong(inner))) {
    for (int loop = 0; loop < inner; ++loop) rows = isLong(loop) ? loop : rows;
  }
  if (rows < inner) {
    for (int64_t* row : {walk.loops.sizes.data(), walk.strides[0].data(), walk.strides[1].data()})
      std::rotate(row + rows, row + rows + 1, row + inner);
  }
  return {elementSize(to.dtype()), walk.loops, walk.strides[0], walk.strides[1]};
}

Ints broadcastShape(Ints a, Ints b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t i = 0; i < a.size(); ++i) a[i] = a[i] == 1 ? b[i] : a[i];
  return a;
}

Tensor elementsOf(const Array& x, const Tensor& buffer) {
  return Builder().tensor({Array::of(buffer).buffer, x.shape, x.strides, x.offset});
}

DType Builder::floatType(DType dtype) const {
  if (!isFloat(dtype)) failWithoutKernel(dtype);
  return options_.portable || dtype == DType::Float64 ? DType::Float64 : DType::Float32;
}

DType Builder::exactType(DType dtype) const {
  if (castIsLossless(dtype, DType::Int64)) return DType::Int64;
  return dtype == DType::Float32 ? dtype : floatType(dtype);
}

Tensor Builder::tensor(const Array& x) {
  const Array flat = dense(x, rowMajor(x.rank()));
  const Tensor& all = flat.buffer->elements;
  if (all.size() == x.size()) return all.reshaped(x.shape);
  const Tensor part = all.part(x.size() == 0 ? 0 : flat.offset, x.size());
  return Tensor::copyOf(x.dtype(), x.shape, part.bytes());  // Lets go of the rest.
}

Array Builder::fresh(DType dtype, const Ints& shape, const Ints& order) {
  elementSize(dtype);
  return Array::over(std::make_shared<Buffer>(Buffer{Buffer::Scratch, dtype, elementCount(shape)}),
                     shape, order);
}

Array Builder::add(Work work, Arrays inputs, DType dtype, const Ints& shape, const Ints& order,
                   bool inPlace) {
  Array y = fresh(dtype, shape, order);
  Step step{std::move(work), std::move(inputs), {y}, inPlace};
  const auto isConstant = [](const Array& x) { return x.isConstant(); };
  if (y.size() == 0 || std::all_of(step.inputs.begin(), step.inputs.end(), isConstant)) {
    makeConstant(*y.buffer);
    if (y.size() > 0) runNow(step);
  } else {
    steps_.push_back(std::move(step));
  }
  return y;
}

void Builder::copy(const Array& from, const Array& to) {
  if (to.size() > 0) steps_.push_back(copyStep(from, to));
}

Array Builder::dense(const Array& x, const Ints& order) {
  if (!x || x.isDense(order)) return x;
  return add(copyOf(x, fresh(x.dtype(), x.shape, order)), {x}, x.dtype(), x.shape, order);
}

Array Builder::reshape(const Array& x, const Ints& shape) {
  Ints order;
  if (const auto view = x.reshaped(shape, &order)) return *view;
  return dense(x, order).reshaped(shape).value();
}

Array Builder::assemble(const Ints& shape, const std::vector<Piece>& pieces) {
  const Array& leader = std::max_element(pieces.begin(), pieces.end(), [](auto& a, auto& b) {
                          return leadsLess(a.x, b.x);
                        })->x;
  Array y = fresh(leader.dtype(), shape, leader.order());
  if (leader.isConstant() || y.size() == 0) makeConstant(*y.buffer);
  for (const auto& [x, at] : pieces) {
    if (x.size() == 0) continue;
    Array part = y;
    for (int64_t axis = 0; axis < y.rank(); ++axis)
      part = part.sliced(axis, at[axis], x.shape[axis]);
    y.isConstant() ? runNow(copyStep(x, part)) : copy(x, part);
  }
  return y;
}

Array Builder::take(const Array& x, int64_t axis, const Array& indices) {
  const Ints order = x.order();
  const auto at = std::find(order.begin(), order.end(), axis);
  Ints shape = x.shape;
  shape[axis] = indices.size();
  return add(kernels::Take{elementSize(x.dtype()), sizeOfAxes(shape, order.begin(), at),
                           x.shape[axis], indices.size(), sizeOfAxes(shape, at + 1, order.end())},
             {dense(x, order), dense(indices, rowMajor(indices.rank()))}, x.dtype(), shape, order);
}

Array Builder::map(Work work, const Array& x, DType dtype) {
  const Ints order = x.order();
  return add(std::move(work), {dense(x, order)}, dtype, x.shape, order, dtype == x.dtype());
}

Array Builder::cast(const Array& x, DType dtype) {
  if (!x || x.dtype() == dtype) return x;
  if (!isNumeric(dtype) || !isNumeric(x.dtype()))
    fail<Unsupported>("there is no conversion from {} to {}", nameOf(x.dtype()), nameOf(dtype));
  return map(kernels::Convert{kernelType(x.dtype()), kernelType(dtype), x.size()}, x, dtype);
}

Array Builder::activate(const Array& x, const kernels::Activation& activation) {
  if (activation.kind == kernels::Activation::None) return x;
  return map(kernels::Activate{kernelType(x.dtype()), x.size(), activation}, x, x.dtype());
}

Array Builder::unary(kernels::Unary::Function function, const Array& x) {
  return map(kernels::Unary{kernelType(x.dtype()), x.size(), function}, x, x.dtype());
}

Ints Builder::align(Arrays& operands) {
  Ints shape;
  for (const Array& x : operands) shape = broadcastShape(shape, x.shape);
  for (Array& x : operands) x = x.expanded(shape);
  const Array leader = *std::max_element(operands.begin(), operands.end(), leadsLess);
  Ints order = leader.order();
  for (Array& x : operands) {
    if (x.isConstant() && !leader.isConstant() && distinctElements(x) == x.size())
      x = dense(x, order);
  }
  return order;
}

Array Builder::binary(kernels::Binary::Operation operation, const Array& a, const Array& b) {
  Arrays operands{a, b};
  const Ints order = align(operands);
  const Walk walk(operands, order);
  return add(kernels::Binary{kernelType(a.dtype()), operation, walk.loops, walk.strides[0],
                             walk.strides[1]},
             operands, a.dtype(), operands[0].shape, order, true);
}

Array Builder::choose(const Array& condition, const Array& a, const Array& b) {
  Arrays operands{cast(condition, DType::Bool), a, b};
  const Ints order = align(operands);
  const Walk walk(operands, order);
  return add(kernels::Choose{elementSize(a.dtype()), walk.loops, walk.strides[0], walk.strides[1],
                             walk.strides[2]},
             operands, a.dtype(), operands[0].shape, order, true);
}

Array Builder::reduce(kernels::Reduce::Operation operation, const Array& x, const Ints& axes) {
  // The reduced axes must be neighbours in memory. They gather behind the outermost of them.
  Ints order = x.order();
  const auto isReduced = [&](int64_t axis) {
    return x.shape[axis] != 1 && std::find(axes.begin(), axes.end(), axis) != axes.end();
  };
  const auto first = std::find_if(order.begin(), order.end(), isReduced);
  const auto last = std::stable_partition(first, order.end(), isReduced);
  // Line by line first, since threads hold an image by its lines.
  const bool image = last - first > 1 && sizeOfAxes(x.shape, last, order.end()) > 1;
  if (options_.onCpu && image && isFloat(x.dtype()) && operation < kernels::Reduce::FirstMax &&
      x.size() > 0)
    return reduce(operation, reduce(operation, x, {first + 1, last}), {*first});
  Ints shape = x.shape;
  for (const int64_t axis : axes) shape[axis] = 1;
  return add(
      kernels::Reduce{kernelType(x.dtype()), operation, sizeOfAxes(x.shape, order.begin(), first),
                      sizeOfAxes(x.shape, first, last), sizeOfAxes(x.shape, last, order.end())},
      {dense(x, order)}, operation >= kernels::Reduce::FirstMax ? DType::Int64 : x.dtype(), shape,
      order);
}

Array Builder::softmax(const Array& x, const Ints& axes) {
  Ints order = x.order();
  const auto first = std::stable_partition(order.begin(), order.end(), [&](int64_t axis) {
    return std::find(axes.begin(), axes.end(), axis) == axes.end();
  });
  if (!options_.onCpu || x.size() == 0 || !x.isDense(order)) return {};
  const int64_t length = sizeOfAxes(x.shape, first, order.end());
  return add(kernels::Softmax{kernelType(x.dtype()), x.size() / length, length}, {x}, x.dtype(),
             x.shape, order, true);
}

Array Builder::scan(const Array& x, int64_t axis, bool exclusive, bool reverse) {
  const Ints order = x.order();
  const auto at = std::find(order.begin(), order.end(), axis);
  return add(kernels::Scan{kernelType(x.dtype()), exclusive, reverse,
                           sizeOfAxes(x.shape, order.begin(), at), x.shape[axis],
                           sizeOfAxes(x.shape, at + 1, order.end())},
             {dense(x, order)}, x.dtype(), x.shape, order);
}

}  // namespace ceras::plan
