#include <algorithm>
#include <cstring>

#include "vision.hpp"

namespace ceras::kernels {
namespace {

/// Blue and red can change places after the resampling, where there are fewer pixels.
bool convertsFirst(const Frame& work) {
  return work.format == Frame::Yuyv || work.resample.channels == 1;
}

int64_t framePixels(const Frame& work) { return work.resample.rows.in * work.resample.columns.in; }

std::array<uint8_t, 3> colourOfYuyv(const uint8_t* x, int64_t pixel) {
  constexpr int kBits = 16;
  const uint8_t* pair = x + pixel / 2 * 4;
  const std::array<int32_t, 3> yuv{std::max(x[2 * pixel] - 16, 0), pair[1] - 128, pair[3] - 128};
  std::array<uint8_t, 3> rgb{};
  for (size_t c = 0; c < rgb.size(); ++c) {
    int32_t sum = 1 << (kBits - 1);
    for (size_t i = 0; i < yuv.size(); ++i)
      sum += yuv[i] * static_cast<int32_t>(Frame::kFromYuv[i][c] * (1 << kBits));
    rgb[c] = static_cast<uint8_t>(std::clamp(sum >> kBits, 0, UINT8_MAX));
  }
  return rgb;
}

void convertFrame(const Frame& work, const uint8_t* x, uint8_t* y) {
  const int64_t red = work.format == Frame::Bgr ? 2 : 0;
  for (int64_t i = 0; i < framePixels(work); ++i) {
    const std::array<uint8_t, 3> rgb =
        work.format == Frame::Yuyv ? colourOfYuyv(x, i)
                                   : std::array{x[3 * i + red], x[3 * i + 1], x[3 * i + 2 - red]};
    if (work.resample.channels == 1) {
      y[i] = greyOf(rgb.data());
    } else {
      std::copy(rgb.begin(), rgb.end(), y + 3 * i);
    }
  }
}

void takeFrame(const Frame& work, const uint8_t* x, uint8_t* y, std::byte* scratch) {
  const Resample& scaling = work.resample;
  const int64_t line = work.width * scaling.channels;
  if (convertsFirst(work)) {
    auto* converted = reinterpret_cast<uint8_t*>(scratch + scratchBytes(scaling));
    convertFrame(work, x, converted);
    x = converted;
  }
  std::memset(y, kPaddingGrey, work.height * line);
  resample(scaling, x,
           y + scaling.rows.marginIn(work.height) * line +
               scaling.columns.marginIn(work.width) * scaling.channels,
           line, scratch);
  if (work.format != Frame::Bgr || convertsFirst(work)) return;
  for (int64_t i = 0; i < work.height * line; i += 3) std::swap(y[i], y[i + 2]);
}

}  // namespace

size_t scratchBytes(const Frame& work) {
  return scratchBytes(work.resample) +
         (convertsFirst(work) ? framePixels(work) * work.resample.channels : 0);
}

void frame(Context& context, const Frame& work, const void* x, void* y) {
  const int64_t in = framePixels(work) * (work.format == Frame::Yuyv ? 2 : 3);
  const int64_t out = work.height * work.width * work.resample.channels;
  context.share(work.batch, in, [&](int64_t first, int64_t last, std::byte* scratch) {
    for (int64_t i = first; i < last; ++i)
      takeFrame(work, static_cast<const uint8_t*>(x) + i * in, static_cast<uint8_t*>(y) + i * out,
                scratch);
  });
}

}  // namespace ceras::kernels
