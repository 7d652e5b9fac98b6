// Folds what lies between a uint8 input and its first Conv:
//
//   Conv(k * Gather(x, order) + c, W, b)  =>  Conv(x, W', b')
//
// Zero padding would be shifted by c too. So a padded Conv gets one more input channel, which is
// constant inside the image and padded like the others, and whose weights add c's share.
#include <algorithm>

#include "analysis/filters.hpp"
#include "common/layers.hpp"
#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "passes.hpp"

namespace ceras::passes {
namespace {

/// What the extra channel holds. A circuit that takes bytes can hold it too.
constexpr double kOpaque = 255;

/// A value as pixels[channel order[c]] * scale[c] + shift[c].
struct Pixels {
  /// The uint8 input, which is channels-last.
  const Value* bytes;
  Ints order;
  Affine affine;
  /// Whether anything but a Cast or a Transpose lies between them.
  bool changed = false;
};

/// The channels of `value` are `axis`, which is 1 or 3.
std::optional<Pixels> pixelsIn(const Value* value, int64_t axis, int depth = 0) {
  constexpr int kDeepest = 16;
  const Node* node = producerOf(value);
  const int64_t channels = value->type().dim(axis).value();
  if (depth > kDeepest || channels < 1 || value->type().rank() != 4) return std::nullopt;
  if (!node) {
    if (axis != 3 || value->type().dtype != DType::UInt8) return std::nullopt;
    return Pixels{value, ops::indexRange(channels), Affine::identity(channels)};
  }
  const Attrs& attrs = node->attrs();
  if (ops::has(node, OpDef::Converts) && isFloat(value->type().dtype))
    return pixelsIn(node->input(0), axis, depth + 1);
  if (node->is("Transpose") && attrs.has("perm") &&
      attrs.ints("perm") == (axis == 1 ? Ints{0, 3, 1, 2} : Ints{0, 2, 3, 1}))
    return pixelsIn(node->input(0), 4 - axis, depth + 1);
  const bool reorders = node->is("Gather") && attrs.integer("axis") == axis &&
                        node->input(1)->constant() == Tensor::ofInts({2, 1, 0}) &&
                        node->input(0)->type().dim(axis).is(3);
  const Value* x = reorders ? node->input(0) : affineOperand(*node);
  std::optional<Pixels> pixels = x ? pixelsIn(x, axis, depth + 1) : std::nullopt;
  if (!pixels || !sameShape(x->type(), value->type())) return std::nullopt;
  pixels->changed = true;
  if (reorders) {
    std::reverse(pixels->order.begin(), pixels->order.end());
    for (Vector* part : {&pixels->affine.scale, &pixels->affine.shift})
      std::reverse(part->begin(), part->end());
    return pixels;
  }
  const auto affine = affineOf(*node, x->type(), axis);
  if (!affine || !isFloat(x->type().dtype)) return std::nullopt;
  pixels->affine = pixels->affine.then(*affine);
  return pixels;
}

Rewrite foldPixels(const Node& conv) {
  const std::optional<Pixels> pixels = pixelsIn(conv.input(0), 1);
  if (!pixels || !pixels->changed) return NoMatch();
  if (!analysis::Filters::canDescribe(conv) || conv.attrs().integer("group") != 1)
    return decline("pixel-input",
                   "only a Conv with one group and constant weights takes the normalization");
  const auto window = ops::Window::of(conv);
  const bool extra = pixels->affine.shifts() && (!window || window->padded());
  const analysis::Filters old = analysis::Filters::of(conv);
  analysis::Filters filters = old;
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
  const Patch::Ref floats =
      patch.add("Cast", {pixels->bytes}, {{"to", static_cast<int64_t>(dtype)}});
  Patch::Refs inputs{patch.add("Transpose", {floats}, {{"perm", Ints{0, 3, 1, 2}}}),
                     patch.constant((*operands)[0], conv.input(1)->name())};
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
  return {.name = "pixel-input", .rules = {{"normalization", {"Conv"}, foldPixels}}};
}

}  // namespace ceras::passes
