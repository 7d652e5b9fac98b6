#include <algorithm>

#include "ops/common.hpp"
#include "ops/vision.hpp"

namespace ceras::ops {
namespace {

using kernels::Boxes;

std::vector<float> realsOrNone(const Attrs& attrs, std::string_view name) {
  return attrs.has(name) ? attrs.reals(name) : std::vector<float>();
}

Boxes::Map mapOf(const OpCall& call, size_t index) {
  const TensorType& type = call.type(index);
  if (type.rank() != 4 || !type.dim(1).known() || !type.dim(2).known() || !type.dim(3).known())
    fail("a map must have four axes, and fixed sizes but for the batch; one is {}", type.str());
  unify(type.dim(0), call.type(0).dim(0), "the batches of the maps");
  if (isFloat(type.dtype)) return {kernels::Type::Float32, 1};
  const std::vector<float> scales = realsOrNone(call.attrs, "input_scales");
  if ((type.dtype != DType::Int8 && type.dtype != DType::Int16) ||
      scales.size() != call.operands.size() || !(scales[index] > 0) ||
      !call.attrs.has("input_zero_points") ||
      call.attrs.ints("input_zero_points").size() != scales.size())
    fail("a map must be floats, or int8 or int16 with 'input_scales' and 'input_zero_points'");
  return {plan::kernelType(type.dtype), scales[index], call.attrs.ints("input_zero_points")[index]};
}

void addLevels(const OpCall& call, Boxes& work) {
  const std::vector<float>& strides = call.attrs.reals("strides");
  const std::vector<float> anchors = realsOrNone(call.attrs, "anchors");
  const size_t maps = anchors.empty() ? 2 : 1;
  if (strides.empty() || strides.size() > Boxes::kMostLevels ||
      call.operands.size() != maps * strides.size())
    fail("it takes up to {} 'strides', and {} for each", Boxes::kMostLevels, counted(maps, "map"));
  work.levelCount = std::ssize(strides);
  work.anchors = std::ssize(anchors) / 2 / work.levelCount;
  if (work.anchors > Boxes::kMostAnchors ||
      2 * work.anchors * work.levelCount != std::ssize(anchors))
    fail("'anchors' must have up to {} pairs for each level", Boxes::kMostAnchors);
  const int64_t first = call.type(0).dim(1).value();
  work.bins = maps == 2 ? first / 4 : 0;
  work.classes = maps == 2 ? call.type(1).dim(1).value() : first / work.anchors - 5;
  for (size_t i = 0; i < strides.size(); ++i) {
    const TensorType& places = call.type(maps * i);
    const TensorType& scores = call.type(maps * (i + 1) - 1);
    Boxes::Level& level = work.levels.at(i);
    level = {places.dim(2).value(), places.dim(3).value(),          strides[i], {},
             mapOf(call, maps * i), mapOf(call, maps * (i + 1) - 1)};
    std::copy_n(anchors.begin() + static_cast<int64_t>(i) * 2 * work.anchors, 2 * work.anchors,
                level.anchors.begin());
    const bool fits = maps == 2 ? work.bins > 0 && places.dim(1).is(4 * work.bins) &&
                                      scores.dim(1).is(work.classes)
                                : places.dim(1).is(work.anchors * (5 + work.classes));
    if (!fits || work.classes < 1 || !scores.dim(2).is(level.height) ||
        !scores.dim(3).is(level.width))
      fail("the maps of level {} do not fit: {} and {}", i + 1, places.str(), scores.str());
  }
}

Arrays lowerBoxes(const CallSite& site) {
  Boxes work = boxesWorkOf(site.call);
  Arrays maps;
  for (const Array& x : site.operands)
    maps.push_back(isFloat(x.dtype()) ? site.build.cast(x, DType::Float32) : x);
  const int64_t each = std::ssize(maps) / work.levelCount;
  for (int64_t i = 0; i < work.levelCount; ++i) {
    std::ranges::copy(maps[each * i].strides, work.levels.at(i).places.steps.begin());
    std::ranges::copy(maps[each * (i + 1) - 1].strides, work.levels.at(i).scores.steps.begin());
  }
  return {site.build.boxes(work, maps)};
}

}  // namespace

Boxes boxesWorkOf(const OpCall& call) {
  const Attrs& attrs = call.attrs;
  Boxes work{.batch = call.type(0).dim(0).value(),
             .confidence = attrs.real("confidence"),
             .iou = attrs.real("iou"),
             .most = attrs.integer("max_boxes"),
             .mappings = {{{1, 0, 0}, {1, 0, 0}}}};
  if (!(work.confidence >= 0 && work.confidence < 1 && work.iou >= 0 && work.iou <= 1))
    fail("'confidence' must be from 0 to below 1, and 'iou' from 0 to 1");
  if (work.most < 1 || work.most > kMostBoxes)
    fail("'max_boxes' must be from 1 to {}", withCommas(kMostBoxes));
  addLevels(call, work);
  const std::vector<float> frame = realsOrNone(attrs, "to_frame");
  if (frame.empty()) return work;
  if (frame.size() != 6) fail("'to_frame' must have a scale, a shift and a limit for x and for y");
  work.mappings = {{{frame[0], frame[1], frame[2]}, {frame[3], frame[4], frame[5]}}};
  return work;
}

void addBoxes(OpRegistry& registry) {
  const std::vector<float> reals;
  registry.add(
      {.name = "Boxes",
       .domain = std::string(kVisionDomain),
       .operands = {{"maps", OperandSpec::Any, OperandSpec::Variadic}},
       .attrs = {requiredAttr("strides", reals), optionalAttr("anchors", reals),
                 requiredAttr("confidence", 0.0F), requiredAttr("iou", 0.0F),
                 requiredAttr("max_boxes", int64_t{}), optionalAttr("to_frame", reals),
                 optionalAttr("input_scales", reals), optionalAttr("input_zero_points", Ints())},
       .infer = [](const OpCall& call) -> Types {
         return {{DType::Float32, Shape{call.type(0).dim(0), boxesWorkOf(call).most, Boxes::kRow}}};
       },
       .run = Lowered{lowerBoxes},
       .expand = expandBoxes,
       .routes = batchAxis});
}

}  // namespace ceras::ops
