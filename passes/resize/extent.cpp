#include "resize/extent.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "ops/common.hpp"

namespace ceras::passes {
namespace {

using Reals = std::vector<double>;

bool partChanges(const AxisPart& part) {
  return part.old != part.now || std::ranges::any_of(part.pieces, changes);
}

/// Takes `size` off the front of the parts.
std::optional<Extent> takeParts(std::deque<AxisPart>& parts, int64_t size) {
  // Space-to-depth cuts an axis into pairs. Larger blocks may be windows, or a grid of them.
  constexpr int64_t kPair = 2;
  Extent taken;
  while (size > 1 && !parts.empty()) {
    AxisPart& part = parts.front();
    if (part.old > 1 && size % part.old == 0) {
      size /= part.old;
      taken.push_back(std::move(part));
      parts.pop_front();
    } else if (!partChanges(part) && part.old % size == 0) {
      part = {part.old / size, part.old / size};
      taken.push_back({size, size});
      size = 1;
    } else if (part.pieces.empty() && part.old == kPair * size && part.now % kPair == 0 &&
               size > kPair) {
      taken.push_back({size, part.now / kPair});
      part = {kPair, kPair};
      size = 1;
    } else {
      return std::nullopt;
    }
  }
  return size == 1 ? std::optional(taken) : std::nullopt;
}

std::optional<Reals> continuedAlong(Reals x, const Extent& extent, int64_t inner);

/// `x` is [outer, part, inner].
std::optional<Reals> continuedAlong(const Reals& x, const AxisPart& part, int64_t inner) {
  if (!partChanges(part)) return x;
  if (part.old < 2) return std::nullopt;
  Reals y;
  for (auto at = x.begin(); at != x.end();) {
    for (const Extent& piece : part.pieces) {
      const auto own = continuedAlong(Reals(at, at + oldSizeOf(piece) * inner), piece, inner);
      if (!own) return std::nullopt;
      y.insert(y.end(), own->begin(), own->end());
      at += oldSizeOf(piece) * inner;
    }
    if (!part.pieces.empty()) continue;
    for (int64_t i = 0; i < std::max(part.old, part.now) * inner; ++i) {
      const double step = at[inner + i % inner] - at[i % inner];
      const int64_t steps = i / inner;
      const double number = at[i % inner] + step * static_cast<double>(steps);
      if (step != std::round(step) || step < 0 || (steps < part.old && at[i] != number))
        return std::nullopt;
      if (steps < part.now) y.push_back(number);
    }
    at += part.old * inner;
  }
  return y;
}

std::optional<Reals> continuedAlong(Reals x, const Extent& extent, int64_t inner) {
  for (auto part = extent.rbegin(); part != extent.rend(); inner *= part++->now) {
    auto next = continuedAlong(x, *part, inner);
    if (!next) return std::nullopt;
    x = std::move(*next);
  }
  return x;
}

}  // namespace

int64_t oldSizeOf(const Extent& extent) {
  int64_t size = 1;
  for (const AxisPart& part : extent) size *= part.old;
  return size;
}

int64_t newSizeOf(const Extent& extent) {
  int64_t size = 1;
  for (const AxisPart& part : extent) size *= part.now;
  return size;
}

bool changes(const Extent& extent) { return std::ranges::any_of(extent, partChanges); }

std::optional<std::vector<Extent>> regrouped(const std::vector<Extent>& axes, const Ints& old) {
  std::deque<AxisPart> parts{{1, 1}};
  for (const Extent& axis : axes) {
    for (const AxisPart& part : axis) {
      if (partChanges(part) || partChanges(parts.back())) {
        parts.push_back(part);
      } else {
        parts.back() = {parts.back().old * part.old, parts.back().old * part.old};
      }
    }
  }
  const auto isNothing = [](const AxisPart& part) { return part.old == 1 && part.now == 1; };
  std::vector<Extent> result;
  for (const int64_t size : old) {
    std::erase_if(parts, isNothing);
    auto taken = takeParts(parts, size);
    if (!taken) return std::nullopt;
    result.push_back(std::move(*taken));
  }
  return std::ranges::all_of(parts, isNothing) ? std::optional(result) : std::nullopt;
}

Tensor continued(const Tensor& constant, int64_t axis, const Extent& extent) {
  Ints shape = constant.shape();
  const auto numbers = continuedAlong(constant.values<double>(), extent,
                                      ops::productOf(shape, axis + 1, constant.rank()));
  shape[axis] = newSizeOf(extent);
  return numbers ? Tensor::of(shape, *numbers).as(constant.dtype()) : Tensor();
}

}  // namespace ceras::passes
