#include <algorithm>

#include "ends.hpp"
#include "ops/common.hpp"
#include "ops/graph_builder.hpp"
#include "ops/integer.hpp"
#include "ops/raise_opset.hpp"
#include "ops/vision.hpp"
#include "rewrite/commit.hpp"

namespace ceras::passes {
namespace {

/// The scale, the shift and the limit that take a coordinate from the input to the frame.
std::array<float, 3> mappingOf(const data::Placing& axis) {
  const auto size = static_cast<double>(axis.image);
  return {static_cast<float>(size / static_cast<double>(axis.scaled)),
          static_cast<float>(size * axis.shareAt(0)), static_cast<float>(size)};
}

/// The integers that a map stands for, if it is only dequantized and cut; else the map.
const Value* integersOf(const Value* map, Graph& graph, ops::Grid& grid) {
  const GraphNode& layer = GraphNode::of(*map->producer());
  if (ops::isIntegerLayer(layer)) {
    grid = ops::Grid::ofInput(layer.attrs(), 0);
    return layer.input(0);
  }
  const Value* whole = layer.is("Slice") ? integersOf(layer.input(0), graph, grid) : nullptr;
  if (!whole || whole == layer.input(0)) return map;
  GraphNode& cut =
      graph.addCopyOf(layer, [&](const Value* x) { return x == layer.input(0) ? whole : x; });
  cut.result()->declared = nullptr;
  inferNode(graph, cut);
  return cut.output();
}

const Value* addBoxes(Model& model, const analysis::YoloHead& head, const BoxLimits& limits,
                      const data::Window* frame) {
  Attrs attrs{{"strides", head.strides},
              {"confidence", static_cast<float>(limits.confidence)},
              {"iou", static_cast<float>(limits.iou)},
              {"max_boxes", limits.most}};
  if (!head.anchors.empty()) attrs.set("anchors", head.anchors);
  Values maps;
  std::vector<ops::Grid> grids;
  for (const Value* map : head.maps)
    maps.push_back(integersOf(map, model.graph, grids.emplace_back()));
  if (maps != head.maps) {
    std::vector<float> scales;
    Ints zeros;
    for (const ops::Grid& grid : grids) {
      scales.push_back(grid.scale);
      zeros.push_back(grid.zero);
    }
    attrs.set("input_scales", scales);
    attrs.set("input_zero_points", zeros);
  }
  if (frame) {
    const auto x = mappingOf(frame->columns);
    const auto y = mappingOf(frame->rows);
    attrs.set("to_frame", std::vector{x[0], x[1], x[2], y[0], y[1], y[2]});
  }
  return GraphBuilder(model, model.graph).add("Boxes", "boxes", maps, attrs);
}

/// Final boxes have the best first already, so they are only cut, moved and cleared.
const Value* trimBoxes(Model& model, const BoxLimits& limits, const data::Window* frame) {
  GraphBuilder build(model, model.graph);
  const auto add = [&](const std::string& type, const Values& operands, const Attrs& attrs = {}) {
    return build.add(type, "boxes/" + type, operands, attrs);
  };
  const auto numbers = [&](const std::vector<float>& values) {
    return build.constant(Tensor::of({std::ssize(values)}, values), "boxes/numbers");
  };
  const auto slice = [&](const Value* x, int64_t axis, int64_t first, int64_t end) {
    return add("Slice", {x}, {{"axes", Ints{axis}}, {"starts", Ints{first}}, {"ends", Ints{end}}});
  };
  const Attrs toFloats{{"to", static_cast<int64_t>(DType::Float32)}};
  const Value* rows = add("Cast", {model.graph.outputs()[0]}, toFloats);
  rows = add("Pad",
             {rows, build.constant(Tensor::ofInts({0, 0, 0, 0, limits.most, 0}), "boxes/pads")});
  rows = slice(rows, 1, 0, limits.most);
  const Value* passes =
      add("Greater", {slice(rows, 2, 4, 5), numbers({static_cast<float>(limits.confidence)})});
  if (frame) {
    const auto x = mappingOf(frame->columns);
    const auto y = mappingOf(frame->rows);
    const auto row = [&](size_t i, float rest) {
      return numbers({x[i], y[i], x[i], y[i], rest, rest});
    };
    rows = add("Add", {add("Mul", {rows, row(0, 1)}), row(1, 0)});
    rows = add("Min", {add("Relu", {rows}), row(2, std::numeric_limits<float>::max())});
  }
  return add("Mul", {rows, add("Cast", {passes}, toFloats)});
}

/// A head is known by fixed sizes. Its maps keep their places among the layers with any batch.
std::optional<analysis::YoloHead> headWithAnyBatch(const Graph& graph) {
  const Graph fixed = withBatchOfOne(graph);
  auto head = analysis::yoloHeadOf(fixed);
  auto own = graph.nodes().begin();
  for (auto copy = fixed.nodes().begin(); head && copy != fixed.nodes().end(); ++copy, ++own) {
    for (size_t i = 0; i < copy->outputs().size(); ++i)
      std::ranges::replace(head->maps, copy->output(i), own->output(i));
  }
  return head;
}

}  // namespace

void endInBoxes(Model& model, const BoxLimits& limits, bool hasNewFrames) {
  raiseOpset(model, ops::kVisionOpset);
  Graph& graph = model.graph;
  graph.compact();
  const auto head = headWithAnyBatch(graph);
  const auto output = head ? head->output : analysis::boxOutputOf(graph);
  if (!output) {
    const Graph fixed = withBatchOfOne(graph);
    if (std::ranges::any_of(fixed.inputs(), [](const Value* x) { return !x->type().isStatic(); }))
      fail("the model takes images of any size; choose one with --input-shape");
    fail("the layout of the model's first output is not known; those that are known are {}",
         analysis::kKnownDetectors);
  }
  if (output->kind == analysis::BoxOutput::Listed) fail("the model lists its final boxes already");
  const std::optional<data::Window> window = data::frameWindowOf(graph);
  const data::Window* frame = window && (head || hasNewFrames) ? &*window : nullptr;
  const Value* boxes =
      head ? addBoxes(model, *head, limits, frame) : trimBoxes(model, limits, frame);
  graph.setOutputs({boxes});
  graph.outputDeclarations = {std::make_shared<const Declaration>(Declaration{boxes->type()})};
  graph.edit(*boxes).rename("boxes");
  removeDeadCode(model);
  makeNamesUnique(graph);
}

}  // namespace ceras::passes
