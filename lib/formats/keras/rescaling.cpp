// Rescaling: x * scale + offset.
//
// If its default format is channels_first, Keras 3 pads the shape of the scale to three axes with
// ones at the end. No file records that default, so it is inferred from the rest of the model.
#include <algorithm>

#include "formats/keras/translate.hpp"
#include "ops/common.hpp"

namespace ceras::keras {
namespace {

/// How a scale of some shape broadcasts against the input, from worst to best.
enum class Fit { Never, GrowsAnAxis, AtOneOpenSize, Exactly };

Fit fitOf(const Ints& shape, const Term& x) {
  if (std::ssize(shape) > x.rank()) return Fit::Never;
  Fit fit = Fit::Exactly;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    const Dim dim = x.dim(i - std::ssize(shape));
    if (shape[i] == 1 || dim.is(shape[i])) continue;
    fit = std::min(fit, !dim.known() ? Fit::AtOneOpenSize
                        : dim.is(1)  ? Fit::GrowsAnAxis
                                     : Fit::Never);
  }
  return fit;
}

Tensor placedScale(const Call& call, const Tensor& scale) {
  if (call.version.first < 3 || scale.size() == 1 || scale.rank() >= 3) return scale;
  Ints padded = scale.shape();
  padded.resize(3, 1);
  const Fit last = fitOf(scale.shape(), call.input());
  const Fit first = fitOf(padded, call.input());
  const auto rulesOut = [](Fit one, Fit other) {
    return other == Fit::Never || (one == Fit::Exactly && other == Fit::AtOneOpenSize);
  };
  if (rulesOut(last, first)) return scale;
  if (rulesOut(first, last)) return scale.reshaped(padded);
  // A layer may have its channels first under either default, but seldom last under the other.
  if (!call.traits.channelsFirst && (call.traits.channelsLast || last > first)) return scale;
  Ints leading = scale.shape();
  leading.insert(leading.begin(), 3 - scale.rank(), 1);
  fail(
      "the file does not say which axis of its input holds the channels; give 'scale' the shape "
      "{} or {}",
      listText(leading), listText(padded));
}

Term rescaling(Call& call) {
  TermBuilder& build = call.build;
  const Term& x = call.input();
  const Tensor scale = placedScale(call, arrayOf(call.config.at("scale")));
  Term y = build.map("Mul", x, {build.constantFor(x, scale, "scale")});
  const Tensor offset = arrayOf(call.config.at("offset"));
  if (offset.size() == 1 && offset.data<float>()[0] == 0) return y;
  return build.map("Add", y, {build.constantFor(x, offset, "offset")});
}

}  // namespace

void addRescaling(Translations& table) { table["Rescaling"] = rescaling; }

}  // namespace ceras::keras
