#include "data/thumbnail.hpp"

#include <algorithm>
#include <cmath>

#include "ops/common.hpp"

namespace ceras::data {

std::optional<Thumbnail> thumbnailOf(const Graph& graph, const Dataset& set, size_t sample,
                                     int64_t longestSide) {
  const auto& inputs = graph.inputs();
  const auto input = std::ranges::find_if(
      inputs, [](const GraphValue* x) { return !x->fallback && ImageLayout::fits(*x); });
  if (input == inputs.end()) return std::nullopt;
  Tensor batch = set.batch(sample / set.batchSize()).at(input - inputs.begin());
  if (batch.rank() != 4 || batch.size() == 0) return std::nullopt;
  if (!ImageLayout::of(**input).channelsLast) batch = ops::transposed(batch, {0, 2, 3, 1});
  const Ints& shape = batch.shape();
  const int64_t size = batch.size() / shape[0];
  const std::vector<float> x =
      batch.part(static_cast<int64_t>(sample % set.batchSize()) * size, size).values<float>();
  const int64_t step = ceilDiv(std::max(shape[1], shape[2]), longestSide);
  Thumbnail picture{ceilDiv(shape[2], step), ceilDiv(shape[1], step), {}, INFINITY, -INFINITY};
  for (const double number : x) {
    picture.low = std::fmin(picture.low, number);
    picture.high = std::fmax(picture.high, number);
  }
  const auto meanAt = [&](int64_t top, int64_t left, int64_t channel) {
    double sum = 0;
    double count = 0;
    for (int64_t row = top; row < std::min(top + step, shape[1]); ++row) {
      for (int64_t column = left; column < std::min(left + step, shape[2]); ++column, ++count)
        sum += x[(row * shape[2] + column) * shape[3] + channel];
    }
    return sum / count;
  };
  for (int64_t i = 0; i < 3 * picture.width * picture.height; ++i) {
    const double mean = meanAt(i / 3 / picture.width * step, i / 3 % picture.width * step,
                               std::min(i % 3, shape[3] - 1));
    const double share = (mean - picture.low) / (picture.high - picture.low);
    picture.pixels += static_cast<char>(std::isfinite(share) ? std::lround(UINT8_MAX * share) : 0);
  }
  return picture;
}

}  // namespace ceras::data
