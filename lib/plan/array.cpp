#include "plan/array.hpp"

#include <algorithm>
#include <numeric>

#include "ir/dtype.hpp"
#include "support/checked.hpp"
#include "support/text.hpp"

namespace ceras::plan {
namespace {

/// Axes that a reshape turns into other axes, and nothing else into those.
struct AxisGroup {
  Ints from;
  Ints to;
};

/// Leaves out the source's axes of size 1. The shapes have the same, nonzero, size.
std::vector<AxisGroup> groupAxes(const Ints& source, const Ints& target) {
  std::vector<AxisGroup> groups;
  int64_t have = 1;
  int64_t want = 1;
  for (int64_t i = 0, j = 0; i < std::ssize(source); ++i) {
    if (source[i] == 1) continue;
    if (have == want) groups.emplace_back();
    groups.back().from.push_back(i);
    for (have *= source[i]; want < have; want *= target[j++]) groups.back().to.push_back(j);
  }
  return groups;
}

}  // namespace

int64_t Buffer::bytes() const { return byteSize(dtype, count); }

Array Array::over(std::shared_ptr<Buffer> buffer, Ints shape, const Ints& order) {
  Ints strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= shape[*axis];
  }
  return {std::move(buffer), std::move(shape), std::move(strides)};
}

Array Array::of(const Tensor& tensor) {
  if (!tensor) return {};
  return over(std::make_shared<Buffer>(Buffer{Buffer::Constant, tensor.dtype(), tensor.size(),
                                              tensor.as(tensor.dtype())}),
              tensor.shape(), rowMajor(tensor.rank()));
}

int64_t Array::size() const { return product(shape); }

Extent Array::extent() const {
  int64_t lowest = offset;
  int64_t highest = offset;
  for (size_t i = 0; i < shape.size(); ++i)
    (strides[i] < 0 ? lowest : highest) += std::max<int64_t>(shape[i] - 1, 0) * strides[i];
  return {byteSize(dtype(), lowest), byteSize(dtype(), highest + 1)};
}

Ints Array::order() const {
  // An axis that repeats, or has one element, stays behind the axis before it.
  Ints reach(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool moves = shape[i] > 1 && strides[i] != 0;
    reach[i] = moves ? std::abs(strides[i]) : i > 0 ? reach[i - 1] : INT64_MAX;
  }
  Ints axes = rowMajor(rank());
  std::sort(axes.begin(), axes.end(), [&](int64_t a, int64_t b) {
    return std::pair(-reach[a], a) < std::pair(-reach[b], b);
  });
  return axes;
}

bool Array::isDense(const Ints& order) const {
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); stride *= shape[*axis++]) {
    if (shape[*axis] != 1 && strides[*axis] != stride) return false;
  }
  return true;
}

Array Array::transposed(const Ints& permutation) const {
  Array result = *this;
  for (size_t i = 0; i < permutation.size(); ++i) {
    result.shape[i] = shape[permutation[i]];
    result.strides[i] = strides[permutation[i]];
  }
  return result;
}

Array Array::sliced(int64_t axis, int64_t first, int64_t count, int64_t step) const {
  Array result = *this;
  result.shape[axis] = count;
  if (count > 0) result.offset += first * strides[axis];
  if (count > 1) result.strides[axis] *= step;
  return result;
}

Array Array::expanded(const Ints& target) const {
  Array result{buffer, target, Ints(target.size(), 0), offset};
  for (size_t i = 1; i <= shape.size(); ++i) {
    const int64_t size = shape[shape.size() - i];
    if (i > target.size() || (size != 1 && size != target[target.size() - i]))
      fail("{} does not broadcast to {}", type().str(), listText(target));
    if (size != 1) result.strides[target.size() - i] = strides[shape.size() - i];
  }
  return result;
}

std::optional<Array> Array::reshaped(const Ints& target, Ints* order) const {
  if (product(target) != size()) fail("cannot reshape {} to {}", type().str(), listText(target));
  if (size() == 0) return over(buffer, target, rowMajor(std::ssize(target)));
  Array result{buffer, target, Ints(target.size(), 0), offset};
  std::vector<AxisGroup> groups = groupAxes(shape, target);
  bool possible = true;
  for (const auto& [from, to] : groups) {
    for (size_t i = 1; i < from.size(); ++i)
      possible = possible && strides[from[i - 1]] == strides[from[i]] * shape[from[i]];
    int64_t stride = strides[from.back()];
    for (auto axis = to.rbegin(); axis != to.rend(); stride *= target[*axis++])
      result.strides[*axis] = stride;
  }
  if (possible) return result;
  if (!order) return std::nullopt;
  // Each group stays whole, about where it was.
  const Ints present = this->order();
  const auto depth = [&](const AxisGroup& group) {
    return std::find_first_of(present.rbegin(), present.rend(), group.from.begin(),
                              group.from.end());
  };
  std::sort(groups.begin(), groups.end(),
            [&](const AxisGroup& a, const AxisGroup& b) { return depth(a) > depth(b); });
  *order = rowMajor(rank());
  std::erase_if(*order, [&](int64_t axis) { return shape[axis] != 1; });
  for (const AxisGroup& group : groups)
    order->insert(order->end(), group.from.begin(), group.from.end());
  return std::nullopt;
}

Ints rowMajor(int64_t rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Ints channelsLast(int64_t rank) {
  Ints axes = rowMajor(rank);
  if (rank > 2) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

}  // namespace ceras::plan
