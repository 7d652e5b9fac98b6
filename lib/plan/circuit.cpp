// The arrays that a unit of the circuit can be given.
#include "ir/dtype.hpp"
#include "plan/builder.hpp"

namespace ceras::plan {

bool Circuit::Call::takes(const Array& x) const {
  const auto isAligned = [&](int64_t elements) {
    return byteSize(x.dtype(), elements) % alignment == 0;
  };
  if (x.buffer->kind == Buffer::Input || !isAligned(x.offset)) return false;
  const Ints order = orderOf(x);
  if (x.isDense(order)) return true;
  if (!strided || x.isConstant()) return false;
  int64_t dense = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (x.shape[*axis] == 1) continue;
    const int64_t stride = x.strides[*axis];
    const bool isGap = stride > dense && axis != order.rbegin() && isAligned(stride);
    if (stride != dense && !isGap) return false;
    dense = stride * x.shape[*axis];
  }
  return true;
}

Array Builder::operandOf(const Circuit::Call& call, const Array& x) {
  if (call.takes(x)) return x;
  const Ints order = call.orderOf(x);
  return add(copyOf(x, fresh(x.dtype(), x.shape, order)), {x}, x.dtype(), x.shape, order);
}

}  // namespace ceras::plan
