// Resize and its forerunner Upsample, computed one axis at a time.
#include <algorithm>
#include <cmath>

#include "ops/common.hpp"

namespace ceras::ops {
namespace {

/// Up to opset 10 the scales are the second operand, and there is nothing to choose but the mode.
bool isOldResize(const OpCall& call) { return !call.attrs.has("nearest_mode"); }

/// Opset 11 omits an operand by passing an empty tensor.
bool isGiven(const OpCall& call, size_t index) {
  return call.has(index) && !call.type(index).dim(0).is(0);
}

Ints resizedAxes(const OpCall& call) {
  const int64_t rank = call.type(0).rank();
  return call.attrs.has("axes") ? normalizeAxes(call.attrs.ints("axes"), rank) : indexRange(rank);
}

/// One for each resized axis, if the model gives constant scales.
std::optional<std::vector<float>> scalesOf(const OpCall& call) {
  const size_t index = isOldResize(call) ? 1 : 2;
  if (!isGiven(call, index) || !call.value(index)) return std::nullopt;
  std::vector<float> scales = call.value(index).values<float>();
  if (scales.size() != resizedAxes(call).size())
    fail("it has {} for {}", counted(scales.size(), "scale"), call.type(0).str());
  for (const float scale : scales) {
    if (!(scale > 0 && scale < 0x1p14F)) fail("a scale of {} is out of range", scale);
  }
  return scales;
}

Types inferResize(const OpCall& call) {
  TensorType y = likeFirstOperand(call)[0];
  if (!isOldResize(call) && !isGiven(call, 2) && !isGiven(call, 3))
    fail("it needs either scales or sizes");
  if (!y.shape) return {y};
  const Ints axes = resizedAxes(call);
  const auto sizes = isGiven(call, 3) ? symbolicInts(call, 3) : std::nullopt;
  const auto scales = isGiven(call, 3) ? std::nullopt : scalesOf(call);
  if (sizes && sizes->size() != axes.size())
    fail("it has {} for {}", counted(sizes->size(), "size"), y.str());
  for (size_t i = 0; i < axes.size(); ++i) {
    Dim& dim = (*y.shape)[axes[i]];
    if (!scales) {
      dim = sizes ? (*sizes)[i] : Dim();
    } else if ((*scales)[i] != 1) {
      const float scaled = static_cast<float>(dim.value()) * (*scales)[i];
      dim = dim.known() ? Dim(static_cast<int64_t>(scaled)) : Dim();
    }
  }
  return {y};
}

struct ResizedAxis {
  int64_t in;
  int64_t out;
  float scale;
};

/// Where output position `at` lies in the input. In float, because runtimes break ties that way.
float sourcePosition(const std::string& mode, const ResizedAxis& axis, int64_t at) {
  const auto x = static_cast<float>(at);
  const auto in = static_cast<float>(axis.in);
  const auto out = static_cast<float>(axis.out);
  const float centred = (x + 0.5F) / axis.scale;
  if (mode == "asymmetric") return x / axis.scale;
  if (mode == "half_pixel") return centred - 0.5F;
  if (mode == "pytorch_half_pixel") return axis.out > 1 ? centred - 0.5F : 0;
  if (mode == "tf_half_pixel_for_nn") return centred;
  if (mode == "align_corners") {
    // ONNX's reference then aligns with the fractional size, and ONNX Runtime with the whole one.
    if (std::abs(axis.scale * in - out) > 1e-3F)
      fail<Unsupported>("runtimes disagree on align_corners with a scale that gives no whole size");
    return axis.out > 1 ? x * (in - 1) / (out - 1) : 0;
  }
  if (mode == "half_pixel_symmetric")
    return in / 2 * (1 - out / (axis.scale * in)) + centred - 0.5F;
  fail<Unsupported>("there is no kernel for the coordinate mode '{}'", mode);
}

float nearestIndex(const std::string& mode, float position) {
  if (mode == "floor") return std::floor(position);
  if (mode == "ceil") return std::ceil(position);
  if (mode == "round_prefer_ceil") return std::floor(position + 0.5F);
  if (mode == "round_prefer_floor") return std::ceil(position - 0.5F);
  fail<Unsupported>("there is no kernel for the nearest mode '{}'", mode);
}

double cubicWeight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/// The input positions, and their weights, that make up one output position.
using Taps = std::vector<std::pair<int64_t, double>>;

Taps tapsAt(const OpCall& call, const ResizedAxis& axis, int64_t at) {
  const Attrs& attrs = call.attrs;
  const bool old = isOldResize(call);
  const std::string& mode = attrs.text("mode");
  const float position =
      sourcePosition(old ? "asymmetric" : attrs.text("coordinate_transformation_mode"), axis, at);
  const auto inside = [&](int64_t i) { return std::clamp<int64_t>(i, 0, axis.in - 1); };
  if (mode == "nearest") {
    const std::string rounding = !old             ? attrs.text("nearest_mode")
                                 : axis.scale < 1 ? "ceil"
                                                  : "floor";
    const auto nearest = [&](float nudge) {
      return inside(static_cast<int64_t>(nearestIndex(rounding, position + nudge)));
    };
    const bool exact = std::fmod(axis.scale, 0x1p-8F) == 0;  // Such as 2, 1.5 or 0.25.
    refuseToFoldIf(!exact && nearest(-1e-4F) != nearest(1e-4F), call,
                   "a position that lies between two pixels");
    return {{nearest(0), 1}};
  }
  const auto left = static_cast<int64_t>(std::floor(position));
  const double past = position - std::floor(position);
  if (mode == "linear") return {{inside(left), 1 - past}, {inside(left + 1), past}};
  if (mode != "cubic" || old) fail<Unsupported>("there is no kernel for the mode '{}'", mode);
  Taps taps;
  double total = 0;
  for (int64_t i = -1; i <= 2; ++i) {
    const bool excluded = attrs.integer("exclude_outside") != 0 && inside(left + i) != left + i;
    taps.emplace_back(inside(left + i), excluded
                                            ? 0
                                            : cubicWeight(std::abs(static_cast<double>(i) - past),
                                                          attrs.real("cubic_coeff_a")));
    total += taps.back().second;
  }
  for (auto& tap : taps) tap.second /= total;
  return taps;
}

Array resizeAxis(const CallSite& site, const Array& x, int64_t axis, const ResizedAxis& sizes) {
  plan::Builder& build = site.build;
  std::vector<Taps> taps(sizes.out);
  for (int64_t i = 0; i < sizes.out; ++i) taps[i] = tapsAt(site.call, sizes, i);
  Ints along(x.rank(), 1);
  along[axis] = sizes.out;
  Array sum;
  for (size_t tap = 0; tap < taps[0].size(); ++tap) {
    Ints indices;
    std::vector<double> weights;
    for (const Taps& position : taps) {
      indices.push_back(position[tap].first);
      weights.push_back(position[tap].second);
    }
    Array term = build.take(x, axis, Array::of(Tensor::ofInts(indices)));
    if (taps[0].size() == 1) return term;
    term = build.binary(kernels::Binary::Mul, term,
                        Array::of(Tensor::of(along, weights).as(x.dtype())));
    sum = sum ? build.binary(kernels::Binary::Add, sum, term) : term;
  }
  return sum;
}

Arrays lowerResize(const CallSite& site) {
  const Ints axes = resizedAxes(site.call);
  const auto scales = isGiven(site.call, 3) ? std::nullopt : scalesOf(site.call);
  Array y = site.call.attrs.text("mode") == "nearest" ? site.operand(0) : site.floats(0);
  if (y.size() == 0) fail("an empty tensor cannot be resized");
  for (size_t i = axes.size(); i-- > 0;) {  // Inner axes move in small pieces, so they go first.
    ResizedAxis sizes{y.shape[axes[i]], site.results[0].dim(axes[i]).value(), 0};
    sizes.scale =
        scales ? (*scales)[i] : static_cast<float>(sizes.out) / static_cast<float>(sizes.in);
    refuseToFoldIf(sizes.scale != 1 && sizes.in == sizes.out, site.call,
                   "a scale that leaves the size as it is");
    if (sizes.scale != 1 || sizes.in != sizes.out) y = resizeAxis(site, y, axes[i], sizes);
  }
  return site.finish(y);
}

AxisRoutes resizeRoutes(const OpCall& call, const Types& results) {
  AxisRoutes routes = axesOfEqualSize(call, results);
  // A scale a little above 1 keeps the size, and still moves the elements.
  const auto scales = routes.empty() || isGiven(call, 3) ? std::nullopt : scalesOf(call);
  for (size_t i = 0; scales && i < scales->size(); ++i) {
    std::erase_if(routes, [&](const AxisRoute& route) {
      return route.axis == resizedAxes(call)[i] && (*scales)[i] != 1;
    });
  }
  return routes;
}

unsigned resizeTraits(const OpCall& call) {
  return OpDef::Homogeneous | (call.attrs.text("mode") == "nearest" ? OpDef::Picks : 0U);
}

OpDef defineOldResize(std::string name, int since, int until) {
  return {.name = std::move(name),
          .since = since,
          .until = until,
          .operands = {operand("x"), onceAttribute(9, operand("scales", OperandSpec::Floats))},
          .attrs = {textAttr("mode", "nearest")},
          .infer = inferResize,
          .run = Lowered{lowerResize},
          .routes = resizeRoutes,
          .traitsOf = resizeTraits};
}

}  // namespace

void addResize(OpRegistry& registry) {
  registry.add(defineOldResize("Upsample", kFirstOpset, 9));
  registry.add(defineOldResize("Resize", 10, 10));
  registry.add(
      {.name = "Resize",
       .since = 11,
       .operands = {operand("x"), optionalOperand("roi"),
                    onceAttribute(1, optionalOperand("scales", OperandSpec::Floats)),
                    onceAttribute(1, optionalOperand("sizes", OperandSpec::Index))},
       .attrs = {textAttr("mode", "nearest"), textAttr("nearest_mode", "round_prefer_floor"),
                 textAttr("coordinate_transformation_mode", "half_pixel"),
                 floatAttr("cubic_coeff_a", -0.75F), intAttr("exclude_outside", 0),
                 floatAttr("extrapolation_value", 0), intAttr("antialias", 0, 18),
                 optionalAttr("axes", Ints(), 18),
                 textAttr("keep_aspect_ratio_policy", "stretch", 18)},
       .accepts =
           [](const Attrs& attrs) {
             return attrs.integer("antialias") == 0 &&
                    attrs.text("keep_aspect_ratio_policy") == "stretch" &&
                    attrs.text("coordinate_transformation_mode") != "tf_crop_and_resize";
           },
       .infer = inferResize,
       .run = Lowered{lowerResize},
       .routes = resizeRoutes,
       .traitsOf = resizeTraits});
}

}  // namespace ceras::ops
