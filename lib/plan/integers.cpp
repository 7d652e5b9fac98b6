// The builder's integer layers.
#include <algorithm>
#include <numeric>

#include "ir/dtype.hpp"
#include "plan/builder.hpp"
#include "plan/walk.hpp"

namespace ceras::plan {
namespace {

Array listOf(Ints values, int64_t count, DType dtype) {
  values.resize(count, values.at(0));
  return Array::of(Tensor::ofInts(values).as(dtype));
}

}  // namespace

std::vector<std::pair<int64_t, int64_t>> sumBounds(const Tensor& weight, int64_t rows, int64_t low,
                                                   int64_t high) {
  const Tensor numbers = weight.as(DType::Int32);
  const int64_t width = weight.size() / std::max<int64_t>(rows, 1);
  low = std::min<int64_t>(low, 0);
  high = std::max<int64_t>(high, 0);
  std::vector<std::pair<int64_t, int64_t>> bounds;
  for (int64_t row = 0; row < rows; ++row) {
    int64_t positive = 0;
    int64_t total = 0;
    for (const int32_t w : std::span(numbers.data<int32_t>() + row * width, width)) {
      positive += std::max(w, 0);
      total += w;  // A second choice by the sign would become a branch.
    }
    const int64_t negative = total - positive;
    bounds.emplace_back(positive * low + negative * high, positive * high + negative * low);
  }
  return bounds;
}

Array Builder::centred(const Array& x, int64_t zero, const Tensor& weight, int64_t rows) {
  const auto [low, high] = rangeOf(x.dtype());
  int64_t largest = 0;
  for (const auto& [least, most] :
       sumBounds(weight, rows, static_cast<int64_t>(low) - zero, static_cast<int64_t>(high) - zero))
    largest = std::max({largest, -least, most});
  if (largest > int64_t{1} << 53U) fail<Unsupported>("there is no kernel for sums beyond 2^53");
  const DType dtype = largest <= 1 << 24 ? DType::Float32 : DType::Float64;
  const Array floats = cast(x, dtype);
  return zero == 0 ? floats
                   : binary(kernels::Binary::Sub, floats,
                            Array::scalar(dtype, static_cast<double>(zero)));
}

Array Builder::rescale(const Array& x, int64_t axis, const Scaling& scaling) {
  const auto channels = static_cast<int64_t>(
      std::max({scaling.bias.size(), scaling.multipliers.size(), scaling.shifts.size()}));
  Ints order = x.order();
  if (channels > 1)
    std::stable_partition(order.begin(), order.end(), [&](int64_t a) { return a != axis; });
  return add(
      kernels::Rescale{kernelType(x.dtype()), x.size() / channels, channels, scaling.epilogue},
      {dense(x, order), listOf(scaling.bias, channels, DType::Int64),
       listOf(scaling.multipliers, channels, DType::Int32),
       listOf(scaling.shifts, channels, DType::Int32)},
      static_cast<DType>(scaling.epilogue.type), x.shape, order);
}

Array Builder::total(const Array& x) {
  const Ints order = channelsLast(x.rank());
  Ints shape(x.rank(), 1);
  std::copy_n(x.shape.begin(), 2, shape.begin());
  return add(
      kernels::Total{kernelType(x.dtype()), shape[0], x.size() / shape[0] / shape[1], shape[1]},
      {dense(x, order)}, DType::Int32, shape, order);
}

Array Builder::quantize(const Array& x, float scale, const kernels::Epilogue& epilogue) {
  const bool isBytes = x.dtype() == DType::UInt8 || x.dtype() == DType::Int8;
  if (!options_.onCpu || !isBytes || x.isConstant()) {
    return map(kernels::Quantize{x.size(), scale, epilogue}, cast(x, DType::Float32),
               static_cast<DType>(epilogue.type));
  }
  // The kernel reads any byte as int8.
  Ints bytes(256);
  std::iota(bytes.begin(), bytes.end(), INT8_MIN);
  const Array table = quantize(Array::of(Tensor::ofInts(bytes).as(x.dtype())), scale, epilogue);
  return lookup(x, table, INT8_MIN);
}

Array Builder::dequantize(const Array& x, float scale, int64_t zero) {
  return map(kernels::Dequantize{kernelType(x.dtype()), x.size(), scale, zero}, x, DType::Float32);
}

Array Builder::combine(kernels::Combine::Operation operation, const Array& a, const Array& b,
                       const Ints& zeros, const Scaling& scaling) {
  const DType dtype = a.dtype() == b.dtype() ? a.dtype() : DType::Int16;
  const auto result = static_cast<DType>(scaling.epilogue.type);
  Arrays operands{cast(a, dtype), cast(b, dtype)};
  const Ints order = align(operands);
  const Walk walk(operands, order);
  return add(kernels::Combine{kernelType(dtype),
                              operation,
                              walk.loops,
                              walk.strides[0],
                              walk.strides[1],
                              {zeros.at(0), zeros.at(1)},
                              {scaling.multipliers.at(0),
                               scaling.multipliers.at(scaling.multipliers.size() > 1)},
                              scaling.shifts.back(),
                              scaling.epilogue,
                              {scaling.shifts.at(0), scaling.shifts.at(scaling.shifts.size() > 1)},
                              scaling.multipliers.back()},
             operands, result, operands[0].shape, order, result == dtype);
}

Array Builder::integerSoftmax(const Array& x, const Array& powers) {
  Ints order = x.order();
  std::stable_partition(order.begin(), order.end(),
                        [&](int64_t axis) { return axis != x.rank() - 1; });
  return add(kernels::IntegerSoftmax{x.size() / x.shape.back(), x.shape.back()},
             {dense(x, order), dense(powers, {0})}, DType::Int8, x.shape, order);
}

Array Builder::lookup(const Array& x, const Array& table, int64_t lowest) {
  const Ints order = x.order();
  const auto asSigned = [](DType dtype) {
    return kernelType(dtype == DType::UInt8 ? DType::Int8 : dtype);
  };
  return add(
      kernels::Lookup{asSigned(x.dtype()), asSigned(table.dtype()), x.size(), lowest, table.size()},
      {dense(x, order), dense(table, {0})}, table.dtype(), x.shape, order,
      table.dtype() == x.dtype());
}

}  // namespace ceras::plan
