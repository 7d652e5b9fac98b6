#include "learn/windows.hpp"

#include <algorithm>

#include "learn/calibration.hpp"
#include "ops/common.hpp"
#include "ops/conv.hpp"

namespace ceras::learn {

Windows::Windows(const Node& layer, const Filters& filters, Examples examples, int64_t most)
    : filters_(filters), examples_(std::move(examples)) {
  for (size_t i = 0; i < examples_.inputs.size(); ++i) {
    Tensor& x = examples_.inputs[i];
    Tensor& y = examples_.targets[i];
    if (isFloat(x.dtype())) x = x.as(DType::Float32);
    y = y.as(DType::Float32);
    // Where sizes depend on the data, a batch may not be like the first, or like its target.
    const bool usable =
        filters.kind == LinearForm::Dense
            ? x.size() / filters.width() == y.size() / filters.outputs
            : x.shape() == examples_.inputs[0].shape() && y.shape() == examples_.targets[0].shape();
    starts_.push_back(starts_.back() + (usable ? y.size() / filters.outputs : 0));
  }
  size_ = std::min(starts_.back(), most);
  if (filters.kind == LinearForm::Dense || size_ == 0) return;
  const Tensor& x = examples_.inputs[0];
  const Ints& y = examples_.targets[0].shape();
  const OpCall call{layer.attrs(),
                    {{true, x.type()}, {true, TensorType::of(x.dtype(), filters.shape)}}};
  axes_ = ops::convAxes(call, y, filters.kind == LinearForm::ConvTranspose);
  inPlane_ = ops::productOf(x.shape(), 2, x.rank());
  outPlane_ = ops::productOf(y, 2, x.rank());
}

int64_t Windows::offsetOf(int64_t position, int64_t tap) const {
  const bool transposed = filters_.kind == LinearForm::ConvTranspose;
  int64_t offset = 0;
  int64_t step = 1;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    const int64_t in = transposed ? axis->out : axis->in;
    const int64_t out = transposed ? axis->in : axis->out;
    const int64_t reach = tap % axis->kernel * axis->dilation - axis->padBegin;
    const int64_t spread = position % out - reach;
    const int64_t at = !transposed                  ? position % out * axis->stride + reach
                       : spread % axis->stride == 0 ? spread / axis->stride
                                                    : -1;
    if (at < 0 || at >= in) return -1;
    offset += at * step;
    step *= in;
    position /= out;
    tap /= axis->kernel;
  }
  return offset;
}

void Windows::select(int64_t first, int64_t count) {
  const int64_t channels = filters_.width() / filters_.taps * filters_.groups;
  const int64_t total = starts_.back();
  taps_.assign(filters_.taps * count, nullptr);
  targets_.resize(count);
  for (int64_t i = 0; i < count; ++i) {
    // One from each even share, at a place that does not line up with the images' rows.
    const int64_t begin = (first + i) * total / size_;
    const int64_t end = (first + i + 1) * total / size_;
    const auto share = static_cast<double>(end - begin);
    int64_t row = begin + static_cast<int64_t>(goldenSequence(first + i) * share);
    const auto batch = std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin() - 1;
    row -= starts_[batch];
    const int64_t image = row / outPlane_;
    const Tensor& x = examples_.inputs[batch];
    targets_[i] = examples_.targets[batch].data<float>() + image * filters_.outputs * outPlane_ +
                  row % outPlane_;
    for (int64_t tap = 0; tap < filters_.taps; ++tap) {
      const int64_t offset = offsetOf(row % outPlane_, tap);
      if (offset >= 0)
        taps_[tap * count + i] =
            x.data<std::byte>() + byteSize(x.dtype(), image * channels * inPlane_ + offset);
    }
  }
}

template <class T>
void Windows::gather(int64_t group, int64_t first, int64_t last, float* x, int64_t stride) const {
  const int64_t channels = filters_.width() / filters_.taps;
  const auto scale = static_cast<float>(examples_.scale);
  const auto zero = static_cast<float>(examples_.zero);
  for (int64_t c = group * channels; c < (group + 1) * channels; ++c) {
    for (int64_t tap = 0; tap < filters_.taps; ++tap, x += stride) {
      const std::byte* const* from = &taps_[tap * targets_.size()];
      for (int64_t i = first; i < last; ++i)
        x[i] =
            from[i]
                ? scale *
                      (static_cast<float>(reinterpret_cast<const T*>(from[i])[c * inPlane_]) - zero)
                : 0;
    }
  }
}

void Windows::gatherInputs(int64_t group, int64_t first, int64_t last, float* x,
                           int64_t stride) const {
  switch (const DType dtype = examples_.inputs[0].dtype()) {
    case DType::Float32: return gather<float>(group, first, last, x, stride);
    case DType::Int8: return gather<int8_t>(group, first, last, x, stride);
    case DType::Int16: return gather<int16_t>(group, first, last, x, stride);
    default: fail<Unsupported>("a layer that reads {} cannot be refitted", ceras::nameOf(dtype));
  }
}

void Windows::gatherTargets(int64_t group, int64_t first, int64_t last, float* y,
                            int64_t stride) const {
  const int64_t outputs = filters_.outputs / filters_.groups;
  for (int64_t c = group * outputs; c < (group + 1) * outputs; ++c, y += stride) {
    for (int64_t i = first; i < last; ++i) y[i] = targets_[i][c * outPlane_];
  }
}

}  // namespace ceras::learn
