#include "report/diagram.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ops/activation.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "ops/integer.hpp"

namespace ceras {
namespace {

constexpr std::string_view kTimes = "×";

/// One number if it is the same on all axes.
std::string perAxis(const Ints& values) {
  return ops::allEqual(values, values.at(0)) ? std::to_string(values[0]) : join(values, ",");
}

std::string windowLine(const Attrs& attrs) {
  std::string line = join(attrs.ints("kernel_shape"), kTimes);
  const auto add = [&](std::string_view name, std::string_view label, int64_t usual) {
    if (attrs.has(name) && !ops::allEqual(attrs.ints(name), usual))
      line += fmt::format(", {} {}", label, perAxis(attrs.ints(name)));
  };
  add("strides", "stride", 1);
  add("dilations", "dilation", 1);
  add("pads", "pad", 0);
  if (attrs.text("auto_pad").starts_with("SAME")) line += ", pad same";
  if (attrs.has("group") && attrs.integer("group") > 1)
    line += fmt::format(", {} groups", attrs.integer("group"));
  return line;
}

std::vector<std::string> integerDetails(const Attrs& attrs) {
  std::vector<std::string> lines;
  if (attrs.has("kernel_shape")) lines.push_back(windowLine(attrs));
  if (attrs.has("weight_bits")) {
    lines.push_back(fmt::format("{}-bit weights, {}-bit sums", attrs.integer("weight_bits"),
                                attrs.integer("accumulator_bits")));
  }
  if (attrs.has("function"))
    lines.push_back((attrs.has("min") ? "+ " : "") + attrs.text("function"));
  if (attrs.has("scale")) {
    const ops::Grid grid = ops::Grid::of(attrs);
    lines.push_back(
        fmt::format("{} bits, scale {:.4g}, zero {}", grid.bits, grid.scale, grid.zero));
  }
  return lines;
}

std::vector<std::string> detailsOf(const GraphNode& node) {
  if (ops::isIntegerLayer(node)) return integerDetails(node.attrs());
  std::vector<std::string> lines;
  lines.reserve(node.subgraphs.size());
  for (const Subgraph& subgraph : node.subgraphs)
    lines.push_back(fmt::format("{}: {}", subgraph.attribute,
                                counted(subgraph.graph->nodes().size(), "layer")));
  if (node.domain() == kCustomDomain) {
    for (const Attribute& parameter : node.attrs()) {
      if (const auto* number = std::get_if<float>(&parameter.value))
        lines.push_back(fmt::format("{} {:.4g}", parameter.name, *number));
    }
    if (node.body && !node.body->nodes().empty()) lines = detailsOf(node.body->nodes().front());
  } else if (!node.domain().empty()) {
    lines.push_back(node.domain());
  }
  if (!node.op() || !node.domain().empty()) return lines;
  const Attrs& attrs = node.attrs();
  if (attrs.has("kernel_shape")) lines.push_back(windowLine(attrs));
  if (attrs.has("perm")) lines.push_back("perm " + join(attrs.ints("perm"), ","));
  if (attrs.has("axis")) lines.push_back(fmt::format("axis {}", attrs.integer("axis")));
  if (attrs.has("mode")) lines.push_back(attrs.text("mode"));
  if (ops::hasFusedActivation(node))
    lines.push_back("+ " + ops::describe(ops::fusedActivation(node)));
  if (const auto own = ops::activationOf(node)) {
    if (own->alpha != 0 || own->beta != 0) lines.push_back(ops::describe(*own));
  } else if (node.op()->has(OpDef::Elementwise)) {
    for (const Value* input : node.inputs()) {
      const Tensor& constant = input ? input->constant() : Tensor();
      if (!isNumeric(constant.dtype())) continue;
      lines.push_back(constant.size() == 1
                          ? fmt::format("constant {:.4g}", constant.values<double>()[0])
                          : "constant " + join(constant.shape(), kTimes));
    }
  }
  return lines;
}

std::string edgeLabel(const TensorType& type) {
  std::string label = !type.shape        ? ""
                      : type.rank() == 0 ? "scalar"
                                         : shapeText(*type.shape, kTimes);
  if (type.dtype != DType::Float32 && type.dtype != DType::Unknown)
    label += " " + nameOf(type.dtype);
  return label;
}

}  // namespace

Diagram diagramOf(const Graph& graph) {
  Diagram diagram;
  std::unordered_map<const Value*, size_t> boxOf;
  const auto connect = [&](const Value* value, bool captured) {
    const auto from = boxOf.find(value);
    if (from != boxOf.end())
      diagram.arrows.push_back(
          {from->second, diagram.boxes.size(), edgeLabel(value->type()), captured});
  };
  for (const GraphValue* input : graph.inputs()) {
    if (input->fallback) continue;
    boxOf[input] = diagram.boxes.size();
    diagram.boxes.push_back({Diagram::Box::Input, input->name()});
  }
  for (const GraphNode& node : graph.nodes()) {
    const auto reads = node.reads();
    const auto isDrawn = [&](const Value* value) { return boxOf.contains(value); };
    if (node.op() && std::none_of(reads.begin(), reads.end(), isDrawn)) continue;
    for (size_t i = 0; i < reads.size(); ++i) connect(reads[i], i >= node.inputs().size());
    for (const Value* result : node.outputs()) boxOf[result] = diagram.boxes.size();
    diagram.boxes.push_back(
        {node.op() || node.body ? Diagram::Box::Layer : Diagram::Box::PassedThrough,
         node.name(),
         layerType(node),
         detailsOf(node),
         {node.origins.begin(), node.origins.end()},
         !node.origins.empty()});
  }
  for (const Value* output : graph.outputs()) {
    connect(output, false);
    diagram.boxes.push_back({Diagram::Box::Output, output->name()});
  }
  return diagram;
}

std::vector<bool> spineOf(const Diagram& diagram) {
  std::vector<size_t> depth(diagram.boxes.size());
  std::vector<size_t> parent(diagram.boxes.size());
  size_t deepest = 0;
  for (const Diagram::Arrow& arrow : diagram.arrows) {
    if (depth[arrow.from] < depth[arrow.to]) continue;
    depth[arrow.to] = depth[arrow.from] + 1;
    parent[arrow.to] = arrow.from;
    if (depth[arrow.to] > depth[deepest]) deepest = arrow.to;
  }
  std::vector<bool> spine(diagram.boxes.size());
  for (size_t box = deepest; box < spine.size() && !spine[box];
       box = depth[box] > 0 ? parent[box] : box)
    spine[box] = true;
  return spine;
}

void markChanges(Diagram& before, const Diagram& after) {
  std::unordered_set<std::string_view> untouched;
  for (const Diagram::Box& box : after.boxes) {
    if (!box.type.empty() && !box.changed) untouched.insert(box.name);
  }
  for (Diagram::Box& box : before.boxes)
    box.changed = !box.type.empty() && !untouched.contains(box.name);
}

void markChannels(Diagram& diagram, const learn::Pruning& pruning) {
  std::unordered_map<std::string_view, const learn::Pruning::Layer*> layers;
  for (const learn::Pruning::Layer& layer : pruning.layers) {
    if (layer.after < layer.before) layers[layer.name] = &layer;
  }
  for (Diagram::Box& box : diagram.boxes) {
    const auto layer = layers.find(box.name);
    if (!box.type.empty() && layer != layers.end())
      box.details.push_back(
          fmt::format("{} of {} channels", layer->second->after, layer->second->before));
  }
}

void markUnits(Diagram& diagram, const schedule::Placement& placement) {
  std::unordered_map<std::string_view, Diagram::Box*> boxes;
  for (Diagram::Box& box : diagram.boxes) {
    if (!box.type.empty()) boxes[box.name] = &box;
  }
  for (const schedule::Placement::Layer& layer : placement.layers) {
    const auto box = boxes.find(layer.host.empty() ? layer.name : layer.host);
    if (box == boxes.end()) continue;
    if (!layer.host.empty()) {
      box->second->unit += ", activation on " + layer.unit;
      continue;
    }
    const auto unit = std::find(placement.units.begin(), placement.units.end(), layer.unit);
    box->second->unit = layer.unit;
    box->second->unitIndex =
        unit == placement.units.end() ? -1 : static_cast<int>(unit - placement.units.begin());
  }
}

}  // namespace ceras
