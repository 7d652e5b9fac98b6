// Chooses an IntegerConv's method, and packs its weights as kernels/integer_layout.hpp says.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "ir/dtype.hpp"
#include "kernels/integer_layout.hpp"
#include "plan/builder.hpp"

namespace ceras::plan {
namespace {

using kernels::Axis;
using kernels::IntegerConv;
using kernels::IntegerLayout;
using kernels::kPanel;
using kernels::kQuad;

struct Channel {
  int64_t bias;
  int64_t multiplier;
  /// At least 1, unless the multiplier has no room for that.
  int64_t shift;
  /// Of the magnitude of any sum.
  double bound;

  double ratio() const {
    return std::ldexp(static_cast<double>(multiplier), -static_cast<int>(shift));
  }
};

std::vector<Channel> channelsOf(const Tensor& weight, DType input, int64_t zero,
                                const Builder::Scaling& scaling) {
  const auto [low, high] = rangeOf(input);
  std::vector<Channel> channels;
  for (const auto& [least, most] :
       sumBounds(weight, weight.shape()[0], static_cast<int64_t>(low) - zero,
                 static_cast<int64_t>(high) - zero)) {
    const auto own = [&](const Ints& list) { return list[channels.size() % list.size()]; };
    Channel channel{own(scaling.bias), own(scaling.multipliers), own(scaling.shifts)};
    channel.bound = static_cast<double>(std::max(-least, most) + std::abs(channel.bias));
    for (; channel.shift < 1 && std::abs(channel.multiplier) < 1 << 30; ++channel.shift)
      channel.multiplier *= 2;
    channels.push_back(channel);
  }
  return channels;
}

/// Small groups are merged, with zeros between their weights, until they fill a panel.
int64_t groupsToMerge(int64_t groups, int64_t outputs) {
  int64_t merged = 1;
  for (int64_t count = 2; count <= groups && count * outputs <= kPanel; ++count) {
    if (groups % count == 0) merged = count;
  }
  return merged;
}

template <class T>
Tensor packedWeights(const IntegerConv& work, const Tensor& weight, DType dtype) {
  const IntegerLayout layout(work);
  const int64_t taps = volume(work.axes, &Axis::kernel);
  const int64_t inputs = weight.shape()[1];
  const bool depthwise = work.method == IntegerConv::Depthwise;
  const int64_t width = depthwise ? taps : layout.quads * kQuad;
  Tensor packed = Tensor::allocate(dtype, {layout.groups * layout.paddedOutputs * width});
  std::fill_n(packed.mutableData<T>(), packed.size(), 0);
  const Tensor typed = weight.as(dtype);
  for (int64_t row = 0; row < weight.shape()[0]; ++row) {
    const T* from = typed.data<T>() + row * inputs * taps;
    const int64_t output = row % layout.outputs;
    for (int64_t tap = 0; depthwise && tap < taps; ++tap)
      packed.mutableData<T>()[tap * layout.paddedOutputs + row] = from[tap];
    if (depthwise) continue;
    T* to = packed.mutableData<T>() +
            (row / layout.outputs * layout.paddedOutputs + output / kPanel * kPanel) * width +
            output % kPanel * kQuad;
    const int64_t firstInput = output * (work.inputs / inputs) / work.outputs * inputs;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t first = tap / layout.tapsOfARun * layout.quadsOfARun * kQuad +
                            tap % layout.tapsOfARun * work.inputs + firstInput;
      for (int64_t k = first; k < first + inputs; ++k)
        to[k / kQuad * kQuad * kPanel + k % kQuad] = from[(k - first) * taps + tap];
    }
  }
  return packed;
}

Tensor packedChannels(const IntegerConv& work, const Tensor& weight,
                      const std::vector<Channel>& channels) {
  const IntegerLayout layout(work);
  const auto sums = sumBounds(weight, weight.shape()[0], 0, 1);
  Ints rows(layout.groups * kernels::kChannelRows * layout.paddedOutputs);
  for (int64_t group = 0; group < layout.groups; ++group) {
    for (int64_t output = 0; output < layout.paddedOutputs; ++output) {
      const int64_t index = group * layout.outputs + std::min(output, layout.outputs - 1);
      const Channel channel = output < layout.outputs ? channels[index] : Channel{0, 0, 1, 0};
      const int64_t sum = output < layout.outputs ? sums[index].first + sums[index].second : 0;
      const std::array<int64_t, kernels::kChannelRows> own{
          channel.bias - work.zero * sum, sum, channel.multiplier, channel.shift,
          std::bit_cast<int32_t>(static_cast<float>(channel.ratio()))};
      for (int64_t row = 0; row < kernels::kChannelRows; ++row)
        rows[(group * kernels::kChannelRows + row) * layout.paddedOutputs + output] = own[row];
    }
  }
  return Tensor::ofInts(rows).as(work.method == IntegerConv::Wide ? DType::Int64 : DType::Int32);
}

}  // namespace

Array Builder::integerConv(const Array& x, int64_t zero, const Filter& filter,
                           const Scaling& scaling) {
  if (!options_.onCpu || x.rank() > 4 || x.size() == 0 || x.isConstant()) return {};
  const Tensor weight = tensor(filter.weight);
  const std::vector<Channel> channels = channelsOf(weight, x.dtype(), zero, scaling);
  const auto holds = [&](const auto& test) {
    return std::all_of(channels.begin(), channels.end(), test);
  };
  const bool bytes =
      x.dtype() == DType::Int8 && weight.dtype() == DType::Int8 &&
      weight.size() / weight.shape()[0] < 1 << 16 && holds([](const Channel& c) {
        return c.bound < 0x1p31 && c.multiplier >= 0 && c.shift > 0 && c.bound * c.ratio() < 0x1p30;
      });
  const int64_t outputs = weight.shape()[0] / filter.groups;
  const bool depthwise = filter.groups > 1 && weight.shape()[1] == 1 && outputs == 1;
  if (!bytes && (depthwise || weight.size() / weight.shape()[0] > 1 << 22)) return {};

  const int64_t merged = depthwise ? 1 : groupsToMerge(filter.groups, outputs);
  IntegerConv work{depthwise ? IntegerConv::Depthwise
                   : bytes   ? IntegerConv::Bytes
                             : IntegerConv::Wide,
                   kernelType(x.dtype()),
                   x.shape[0],
                   filter.groups / merged,
                   weight.shape()[1] * merged,
                   outputs * merged,
                   filter.axes,
                   zero,
                   scaling.epilogue,
                   holds([](const Channel& c) {
                     return c.multiplier < 1 << 24 && (c.bound <= 0x1p24 || c.ratio() >= 0x1p-15);
                   }),
                   holds([](const Channel& c) {
                     return c.shift >= 0 &&
                            c.bound * std::abs(static_cast<double>(c.multiplier)) < 0x1p60;
                   })};
  if (!depthwise && isPointwise(work.axes)) {
    const int64_t pixels = std::exchange(work.batch, 1) * volume(work.axes, &Axis::in);
    work.axes = {{{}, {pixels, pixels}, {}}};
  }
  const Ints shape = imageShape(x, weight.shape()[0], filter.axes, &Axis::out);
  const Ints order = channelsLast(x.rank());
  return add(work,
             {dense(x, order),
              Array::of(bytes ? packedWeights<int8_t>(work, weight, DType::Int8)
                              : packedWeights<int16_t>(work, weight, DType::Int16)),
              Array::of(packedChannels(work, weight, channels)),
              {}},
             static_cast<DType>(scaling.epilogue.type), shape, order);
}

}  // namespace ceras::plan
