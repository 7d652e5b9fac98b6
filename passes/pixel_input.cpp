// Folds what lies between a uint8 input and its first Conv:
//
//   Conv(k * Gather(x, order) + c, W, b)  =>  Conv(x, W', b')
//
// Zero padding would be shifted by c too. So a padded Conv gets one more input channel, which is
// constant inside the image and padded like the others, and whose weights add c's share.
#include <algorithm>

#include "common/layers.hpp"
#include "ops/common.hpp"
#include "passes.hpp"
#include "quant/filters.hpp"

namespace ceras::passes {
namespace {

/// What the extra channel holds. A circuit that takes bytes can hold it too.
constexpr double kOpaque = 255;

/// A value as pixels[channel order[c]] * scale[c] + shift[c].
struct Pixels {
  /// As floats, channels first.
  const Value* plain;
  Ints order;
  Affine affine;
};

bool transposes(const Node* node, const Ints& permutation) {
  return node && node->is("Transpose") && node->attrs().has("perm") &&
         node->attrs().ints("perm") == permutation;
}

std::optional<Pixels> pixelsIn(const Value* value, int depth = 0) {
  constexpr int kDeepest = 16;
  const Node* node = producerOf(value);
  if (!node || depth > kDeepest || !node->input(0)) return std::nullopt;
  const Node* before = producerOf(node->input(0));
  const int64_t channels = value->type().dim(1).value();
  const bool toPlanes = transposes(node, {0, 3, 1, 2});
  if (toPlanes && transposes(before, {0, 2, 3, 1})) return pixelsIn(before->input(0), depth + 1);
  if (toPlanes || node->is("Cast")) {  // The two may come in either order.
    const Value* first = before && (before->is("Cast") || before->is("Transpose"))
                             ? before->input(0)
                             : node->input(0);
    if (first->producer() || first->type().dtype != DType::UInt8 || channels < 1)
      return std::nullopt;
    return Pixels{value, ops::indexRange(channels), Affine::identity(channels)};
  }
  const bool reorders = node->is("Gather") && node->attrs().integer("axis") == 1 &&
                        node->input(1)->constant() == Tensor::ofInts({2, 1, 0}) &&
                        node->input(0)->type().dim(1).is(3);
  const Value* x = reorders ? node->input(0) : affineOperand(*node);
  std::optional<Pixels> pixels = x ? pixelsIn(x, depth + 1) : std::nullopt;
  if (!pixels) return std::nullopt;
  if (reorders) {
    std::reverse(pixels->order.begin(), pixels->order.end());
    for (Vector* part : {&pixels->affine.scale, &pixels->affine.shift})
      std::reverse(part->begin(), part->end());
    return pixels;
  }
  const auto affine = affineOf(*node);
  if (!affine) return std::nullopt;
  pixels->affine = pixels->affine.then(*affine);
  return pixels;
}

Rewrite foldPixels(const Node& conv) {
  const std::optional<Pixels> pixels = pixelsIn(conv.input(0));
  if (!pixels || pixels->plain == conv.input(0)) return NoMatch();
  if (!quant::Filters::canDescribe(conv) || conv.attrs().integer("group") != 1)
    return decline("pixel-input",
                   "only a Conv with one group and constant weights takes the normalization");
  const auto window = ops::Window::of(conv);
  const bool extra = pixels->affine.shifts() && (!window || window->padded());
  const quant::Filters old = quant::Filters::of(conv);
  quant::Filters filters = old;
  const int64_t channels = old.shape[1];
  filters.shape[1] += extra ? 1 : 0;
  filters.rows.assign(product(filters.shape), 0);
  for (int64_t row = 0; row < old.outputs; ++row) {
    for (int64_t tap = 0; tap < old.taps; ++tap) {
      float* to = &filters.rows[row * filters.width() + tap];
      double shift = 0;
      for (int64_t c = 0; c < channels; ++c) {
        const double w = old.rows[row * old.width() + c * old.taps + tap];
        to[pixels->order[c] * old.taps] = static_cast<float>(w * pixels->affine.scale[c]);
        shift += w * pixels->affine.shift[c];
      }
      if (extra) to[channels * old.taps] = static_cast<float>(shift / kOpaque);
      if (!extra) filters.bias[row] += shift;
    }
  }
  const auto operands = filters.operandsFor(conv);
  const DType dtype = conv.input(0)->type().dtype;
  if (!operands) return leavesRange(conv.name(), dtype);

  Patch patch;
  Patch::Refs inputs{pixels->plain, patch.constant((*operands)[0], conv.input(1)->name())};
  if ((*operands)[1]) inputs.push_back(patch.constant((*operands)[1], conv.name() + ".bias"));
  if (extra) {
    inputs[0] =
        patch.add("Pad", {inputs[0], patch.constant(Tensor::ofInts({0, 0, 0, 0, 0, 1, 0, 0})),
                          patch.constant(Tensor::scalar(dtype, kOpaque))});
  }
  patch.replace(conv.output(), patch.add("Conv", inputs, conv.attrs(), conv.name()));
  return patch;
}

}  // namespace

Pass foldPixelInput() {
  return {.name = "pixel-input",
          .rules = {{"normalization", {"Conv"}, foldPixels}},
          .seesActivationsApart = true};
}

}  // namespace ceras::passes
