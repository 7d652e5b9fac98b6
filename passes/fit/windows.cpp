// Any window as one that the unit has.
//
// Along an axis, tap t of output o reads position o * stride + t * dilation - pad. A Conv with
// kernel k and stride s, on every q-th position from some start on, reads o * s * q + start + j * q
// for j < k. So with s * q = stride it serves a comb of the taps, and some combs cover them all.
// Their inputs are either stacked as the channels of one Conv, whose sums are then those of the
// original, or each has a Conv of its own, and the results are added.
#include <algorithm>

#include "fit/conv_layer.hpp"
#include "ops/common.hpp"

namespace ceras::fit {
namespace {

constexpr int64_t kMostPieces = 64;

struct Comb {
  /// The position in the input of the first tooth of the first window.
  int64_t start;
  /// For each of the original's taps: the tooth that serves it, or -1.
  Ints teeth;
};

std::vector<Comb> combsOf(const ops::Window& window, size_t axis, int64_t kernel, int64_t step) {
  const int64_t taps = window.kernel[axis];
  const int64_t dilation = window.dilations[axis];
  std::vector<Comb> combs;
  std::vector<bool> covered(taps);
  std::set<int64_t> phases;
  for (int64_t first = 0; first < taps; ++first) {
    if (covered[first]) continue;
    Ints teeth(taps, -1);
    int64_t spare = 0;
    for (int64_t tap = first; tap < taps && (tap - first) * dilation < kernel * step; ++tap) {
      if (covered[tap] || (tap - first) * dilation % step != 0) continue;
      covered[tap] = true;
      teeth[tap] = (tap - first) * dilation / step;
      spare = kernel - 1 - teeth[tap];
    }
    // Teeth to spare lie toward the window's middle, where the Conv's own padding suffices.
    const int64_t back = phases.insert(first * dilation % step).second ? spare / 2 : spare;
    for (int64_t& tooth : teeth) tooth += tooth < 0 ? 0 : back;
    combs.push_back({first * dilation - back * step - window.pads[axis], teeth});
  }
  return combs;
}

class Combed {
 public:
  Combed(const ConvLayer& conv, const Unit& unit, const Ints& kernel)
      : conv_(conv), unit_(unit), window_(ops::Window::pointwise(conv.window.rank())) {
    window_.kernel = kernel;
    if (unit.limit("stride").allows(conv.window.strides)) window_.strides = conv.window.strides;
    for (size_t axis = 0; axis < rank(); ++axis) {
      const auto at = static_cast<int64_t>(axis) + 2;
      sizes_.push_back(conv.node->input(0)->type().dim(at).value());
      steps_.push_back(conv.window.strides[axis] / window_.strides[axis]);
      lengths_.push_back((conv.node->output()->type().dim(at).value() - 1) * window_.strides[axis] +
                         kernel[axis]);
      combs_.push_back(combsOf(conv.window, axis, kernel[axis], steps_[axis]));
      pieces_ *= std::ssize(combs_[axis]);
    }
  }

  bool isPossible() const {
    return pieces_ <= kMostPieces && unit_.limit("stride").allows(window_.strides) &&
           conv_.outputs * conv_.inputs * pieces_ * product(window_.kernel) <= kLargestWeight;
  }

  Rewrite stacked() const {
    if (pieces_ == 1) return summed();
    if (conv_.groups > 1) return NoMatch();
    Patch patch;
    const auto [padded, before] = pad(patch, 0, pieces_);
    Patch::Refs parts;
    for (int64_t piece = 0; piece < pieces_; ++piece)
      parts.push_back(cut(patch, padded, before, piece));
    const Patch::Ref x =
        patch.add("Concat", parts, {{"axis", int64_t{1}}}, conv_.node->name() + "/Concat");
    return patch.replace(conv_.node->output(), conv_.add(patch, x, weightOf(0, pieces_),
                                                         Span{0, conv_.outputs}, window_, 1));
  }

  Patch summed() const {
    return conv_.sum(pieces_, [&](Patch& patch, int64_t piece) {
      ops::Window window = window_;
      const Patch::Ref x = inputOf(patch, piece, window.pads);
      return conv_.add(patch, x, weightOf(piece, 1),
                       piece == 0 ? std::optional(Span{0, conv_.outputs}) : std::nullopt, window,
                       conv_.groups, piece);
    });
  }

  int64_t pieces() const { return pieces_; }

 private:
  size_t rank() const { return window_.rank(); }

  const Comb& combOf(int64_t piece, size_t axis) const {
    for (size_t later = axis + 1; later < rank(); ++later) piece /= std::ssize(combs_[later]);
    return combs_[axis][piece % std::ssize(combs_[axis])];
  }

  /// The input with the zeros that these pieces read, and how many of them come before it.
  std::pair<Patch::Ref, Ints> pad(Patch& patch, int64_t first, int64_t count) const {
    Ints pads(2 * rank() + 4);
    for (int64_t piece = first; piece < first + count; ++piece) {
      for (size_t axis = 0; axis < rank(); ++axis) {
        const int64_t start = combOf(piece, axis).start;
        const int64_t end = start + (lengths_[axis] - 1) * steps_[axis] + 1;
        pads[2 + axis] = std::max(pads[2 + axis], -start);
        pads[rank() + 4 + axis] = std::max(pads[rank() + 4 + axis], end - sizes_[axis]);
      }
    }
    const Patch::Ref x = conv_.node->input(0);
    return {ops::allEqual(pads, 0)
                ? x
                : patch.add("Pad", {x}, {{"pads", pads}}, conv_.node->name() + "/Pad"),
            Ints(pads.begin() + 2, pads.end())};
  }

  Patch::Ref cut(Patch& patch, Patch::Ref padded, const Ints& pads, int64_t piece) const {
    Ints starts;
    Ints ends;
    bool whole = ops::allEqual(steps_, 1);
    for (size_t axis = 0; axis < rank(); ++axis) {
      starts.push_back(combOf(piece, axis).start + pads[axis]);
      ends.push_back(starts[axis] + (lengths_[axis] - 1) * steps_[axis] + 1);
      whole = whole && starts[axis] == 0 &&
              ends[axis] == pads[axis] + sizes_[axis] + pads[rank() + 2 + axis];
    }
    return whole ? padded
                 : conv_.slice(patch, padded, ops::offsets(std::ssize(starts), 1, 2), starts, ends,
                               steps_);
  }

  /// Leaves the zeros to the Conv's own `pads`, if the unit allows those.
  Patch::Ref inputOf(Patch& patch, int64_t piece, Ints& pads) const {
    Ints own(2 * rank());
    Ints starts;
    Ints ends;
    bool whole = ops::allEqual(steps_, 1);
    bool empty = false;
    for (size_t axis = 0; axis < rank(); ++axis) {
      const int64_t start = combOf(piece, axis).start;
      const int64_t step = steps_[axis];
      own[axis] = ceilDiv(std::max<int64_t>(-start, 0), step);
      starts.push_back(start + own[axis] * step);
      const int64_t count =
          std::min(lengths_[axis] - own[axis],
                   ceilDiv(std::max<int64_t>(sizes_[axis] - starts[axis], 0), step));
      ends.push_back(starts[axis] + (count - 1) * step + 1);
      own[rank() + axis] = lengths_[axis] - own[axis] - count;
      whole = whole && starts[axis] == 0 && sizes_[axis] - ends[axis] < window_.strides[axis];
      empty = empty || count < 1;
    }
    if (empty || !unit_.limit("pad").allows(own)) {
      const auto [padded, before] = pad(patch, piece, 1);
      return cut(patch, padded, before, piece);
    }
    pads = own;
    const Patch::Ref x = conv_.node->input(0);
    return whole ? x
                 : conv_.slice(patch, x, ops::offsets(std::ssize(starts), 1, 2), starts, ends,
                               steps_);
  }

  /// That of a Conv whose input channels are those of `count` pieces.
  Tensor weightOf(int64_t first, int64_t count) const {
    const int64_t teeth = product(window_.kernel);
    Ints columns(conv_.inputs * conv_.taps, -1);
    for (int64_t piece = 0; piece < count; ++piece) {
      for (int64_t tap = 0; tap < conv_.taps; ++tap) {
        int64_t tooth = 0;
        int64_t inner = conv_.taps;
        for (size_t axis = 0; axis < rank() && tooth >= 0; ++axis) {
          inner /= conv_.window.kernel[axis];
          const int64_t own =
              combOf(first + piece, axis).teeth[tap / inner % conv_.window.kernel[axis]];
          tooth = own < 0 ? -1 : tooth * window_.kernel[axis] + own;
        }
        for (int64_t input = 0; tooth >= 0 && input < conv_.inputs; ++input)
          columns[input * conv_.taps + tap] = (piece * conv_.inputs + input) * teeth + tooth;
      }
    }
    Ints shape = window_.kernel;
    shape.insert(shape.begin(), {conv_.outputs, count * conv_.inputs});
    return scattered(conv_.weights, shape,
                     ops::offsets(conv_.outputs, count * conv_.inputs * teeth), columns,
                     conv_.sketch);
  }

  const ConvLayer& conv_;
  const Unit& unit_;
  ops::Window window_;
  /// For each axis: the input's size, the step between a piece's positions, and their number.
  Ints sizes_;
  Ints steps_;
  Ints lengths_;
  std::vector<std::vector<Comb>> combs_;
  int64_t pieces_ = 1;
};

bool hasFixedImage(const ConvLayer& conv) {
  const TensorType& x = conv.node->input(0)->type();
  return x.shape && ops::dimProduct(std::span(*x.shape).subspan(2)).value() > 0;
}

bool allowsWindow(const Unit& unit, const ops::Window& window) {
  return unit.limit("kernel").allows(window.kernel) &&
         unit.limit("dilation").allows(window.dilations) && unit.limit("pad").allows(window.pads);
}

/// One rule for each kernel that is worth a try, the largest first.
std::vector<RuleCode> forEachKernel(const Unit& unit,
                                    const std::function<bool(const ConvLayer&)>& applies,
                                    const std::function<Rewrite(const Combed&)>& rewrite) {
  constexpr int64_t kLargestKernel = 11;
  const Limit& limit = unit.limit("kernel");
  std::set<Ints, std::greater<>> kernels(limit.allowed.begin(), limit.allowed.end());
  for (const int64_t side :
       {std::min(limit.largest(), kLargestKernel), int64_t{3}, int64_t{2}, int64_t{1}}) {
    if (limit.allows(side) && (side < kLargestKernel || limit.max == side)) kernels.insert({side});
  }
  std::vector<RuleCode> codes;
  for (const Ints& entry : kernels) {
    if (entry.empty() || *std::min_element(entry.begin(), entry.end()) < 1 ||
        *std::max_element(entry.begin(), entry.end()) > kLargestKernel)
      continue;
    codes.push_back(onConv([=, &unit](const ConvLayer& conv) -> Rewrite {
      const Ints kernel = entry.size() == 1 ? Ints(conv.window.rank(), entry[0]) : entry;
      if (kernel.size() != conv.window.rank() || !hasFixedImage(conv) || !applies(conv) ||
          !unit.limit("dilation").allows(1))
        return NoMatch();
      const Combed combed(conv, unit, kernel);
      return combed.isPossible() ? rewrite(combed) : NoMatch();
    }));
  }
  return codes;
}

bool lacksOnlyStride(const Unit& unit, const ConvLayer& conv) {
  return allowsWindow(unit, conv.window) && !unit.limit("stride").allows(conv.window.strides) &&
         unit.limit("stride").allows(1);
}

}  // namespace

std::vector<RuleCode> kernelByStacking(const Unit& unit, const Outlook& /*outlook*/) {
  return forEachKernel(
      unit, [&](const ConvLayer& conv) { return !allowsWindow(unit, conv.window); },
      &Combed::stacked);
}

std::vector<RuleCode> kernelAsSum(const Unit& unit, const Outlook& /*outlook*/) {
  return forEachKernel(
      unit, [&](const ConvLayer& conv) { return !allowsWindow(unit, conv.window); },
      [](const Combed& combed) -> Rewrite {
        if (combed.pieces() == 1) return NoMatch();
        return combed.summed();
      });
}

std::vector<RuleCode> strideByPhases(const Unit& unit, const Outlook& /*outlook*/) {
  return forEachKernel(
      unit, [&](const ConvLayer& conv) { return lacksOnlyStride(unit, conv); }, &Combed::stacked);
}

std::vector<RuleCode> strideBySubsampling(const Unit& unit, const Outlook& /*outlook*/) {
  return {onConv([&](const ConvLayer& conv) -> Rewrite {
    if (!lacksOnlyStride(unit, conv)) return NoMatch();
    const size_t rank = conv.window.rank();
    ops::Window window = conv.window;
    window.strides.assign(rank, 1);
    Patch patch;
    const Patch::Ref all =
        conv.activate(patch, conv.add(patch, conv.node->input(0), conv.weights,
                                      Span{0, conv.outputs}, window, conv.groups));
    return patch.replace(conv.activated(),
                         conv.slice(patch, all, ops::offsets(static_cast<int64_t>(rank), 1, 2),
                                    Ints(rank, 0), Ints(rank, INT64_MAX), conv.window.strides));
  })};
}

}  // namespace ceras::fit
