// The builder's operations that find, read or write elements at computed positions.
#include <algorithm>
#include <utility>

#include "plan/builder.hpp"
#include "plan/walk.hpp"
#include "support/checked.hpp"

namespace ceras::plan {

Array Builder::locate(const Array& tuples, const Ints& sizes, const Ints& strides) {
  if (std::ssize(sizes) > kernels::kMaxLoops)
    fail<Unsupported>("there is no kernel for more than {} axes", kernels::kMaxLoops);
  const int64_t rank = tuples.rank() - 1;
  const Ints shape(tuples.shape.begin(), tuples.shape.end() - 1);
  const Walk walk({{nullptr, shape, tuples.strides}, {nullptr, shape, strides}}, rowMajor(rank));
  kernels::Locate work{walk.loops,
                       walk.strides[0],
                       walk.strides[1],
                       tuples.strides.back(),
                       {static_cast<int>(sizes.size()), {}},
                       {}};
  std::copy(sizes.begin(), sizes.end(), work.axes.sizes.begin());
  std::copy(strides.begin() + rank, strides.end(), work.steps.begin());
  return add(work, {tuples}, DType::Int64, shape, rowMajor(rank));
}

Array Builder::takeElements(const Array& x, int64_t axis, const Array& indices) {
  const Array source = dense(x, x.order());
  Ints strides = source.strides;
  strides.push_back(std::exchange(strides[axis], 0));
  Ints shape = indices.shape;
  shape.push_back(1);
  const Array offsets = locate(reshape(indices, shape), {x.shape[axis]}, strides);
  return reshape(take({source.buffer, {x.size()}, {1}, source.offset}, 0, offsets), indices.shape);
}

Array Builder::scatter(kernels::Scatter::Operation operation, const Array& x, const Array& rows,
                       const Array& updates) {
  const Ints order = rowMajor(2);
  return add(kernels::Scatter{kernelType(x.dtype()), operation, bitsOf(x.dtype()) / 8, x.shape[0],
                              rows.size(), x.shape[1]},
             {dense(x, order), dense(rows, rowMajor(rows.rank())), dense(updates, order)},
             x.dtype(), x.shape, order);
}

Array Builder::sort(const Array& x, int64_t axis, int64_t count, bool descending) {
  Ints order = x.order();
  std::erase(order, axis);
  order.push_back(axis);
  Ints shape = x.shape;
  shape[axis] = count;
  return add(kernels::Sort{kernelType(x.dtype()), descending, x.size() / x.shape[axis],
                           x.shape[axis], count},
             {dense(x, order)}, DType::Int64, shape, order);
}

Array Builder::warp(const Array& x, const Array& grid, kernels::Warp::Mode mode,
                    kernels::Warp::Padding padding, bool alignCorners) {
  const int64_t rank = x.rank() - 2;
  if (rank > 3) fail<Unsupported>("there is no kernel for more than 3 spatial axes");
  Ints shape(grid.shape.begin(), grid.shape.end() - 1);
  kernels::Warp work{kernelType(x.dtype()),
                     mode,
                     padding,
                     alignCorners,
                     x.shape[0],
                     x.shape[1],
                     product(std::span(shape).subspan(1)),
                     rank,
                     {1, 1, 1}};
  std::copy_backward(x.shape.begin() + 2, x.shape.end(), work.sizes.end());
  shape.insert(shape.begin() + 1, x.shape[1]);
  const Ints order = channelsLast(x.rank());
  return add(work, {dense(x, order), dense(grid, rowMajor(grid.rank()))}, x.dtype(), shape, order);
}

}  // namespace ceras::plan
