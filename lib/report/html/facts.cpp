#include "report/html/facts.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "ir/dtype.hpp"
#include "ops/activation.hpp"
#include "ops/bind.hpp"
#include "rules/datum.hpp"
#include "support/text.hpp"

namespace ceras::html {
namespace {

/// Of the finite elements.
JsonTree weightStatistics(const Tensor& weight) {
  constexpr int64_t kChunk = 8192;
  double least = INFINITY;
  double most = -least;
  double sum = 0;
  double squares = 0;
  double zeros = 0;
  double count = 0;
  double origin = NAN;  // Sums about one of the elements keep their digits.
  for (int64_t first = 0; first < weight.size(); first += kChunk) {
    for (const double x :
         weight.part(first, std::min(kChunk, weight.size() - first)).values<double>()) {
      if (!std::isfinite(x)) continue;
      if (count++ == 0) origin = x;
      least = std::min(least, x);
      most = std::max(most, x);
      sum += x - origin;
      squares += (x - origin) * (x - origin);
      zeros += x == 0 ? 1 : 0;
    }
  }
  const auto rounded = [](double x) { return fmt::format("{:.3g}", x); };
  const auto size = static_cast<double>(weight.size());
  return {
      {"min", rounded(least)},
      {"max", rounded(most)},
      {"mean", rounded(origin + sum / count)},
      {"deviation", rounded(std::sqrt(std::max(squares / count - std::pow(sum / count, 2), 0.)))},
      {"zeros", rounded(100 * zeros / size)},
      {"notFinite", size - count}};
}

JsonTree spellValue(const Value* value, const std::string& role) {
  constexpr int64_t kLongestList = 8;
  JsonTree object{
      {"role", role}, {"name", printable(value->name())}, {"type", printable(value->type().str())}};
  const Tensor constant = isComputable(value) ? constantOf(value) : GraphValue::of(value)->fallback;
  if (!isNumeric(constant.dtype()) || constant.size() == 0) return object;
  constant.dtype() == DType::Int64&& constant.size() <= kLongestList
      ? addKey(object, "values", listText(constant.values<int64_t>()))
      : addKey(object, "statistics", weightStatistics(constant));
  return object;
}

std::string attributeText(const AttrValue& value) {
  constexpr size_t kLongest = 200;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->type().str();
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value))
    return shortened(join(*texts, ", "), kLongest);
  if (std::holds_alternative<OpaqueAttribute>(value)) return "(not interpreted)";
  if (const auto* text = std::get_if<std::string>(&value)) return shortened(*text, kLongest);
  const rules::Datum datum = rules::Datum::ofAttribute(value);
  return datum.items.size() > 16 ? counted(datum.items.size(), "number") : datum.str();
}

JsonTree factsOf(const GraphNode& node, std::optional<double> macs) {
  JsonTree values = JsonTree::array();
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const bool named = node.op() && i < node.op()->operands.size();
    const std::string role = named       ? node.op()->operands[i].name
                             : node.body ? node.body->inputs()[i]->name()
                                         : "input";
    if (node.input(i)) values.push_back(spellValue(node.input(i), printable(role)));
  }
  for (const Value* output : node.outputs()) values.push_back(spellValue(output, "output"));
  std::vector<std::pair<std::string, std::string>> attributes;
  const auto addAttribute = [&](const std::string& name, const std::string& text) {
    attributes.emplace_back(printable(name), printable(text));
  };
  const bool fused = ops::hasFusedActivation(node);
  if (fused) addAttribute("activation", ops::describe(ops::fusedActivation(node)));
  for (const Attribute& attribute : node.attrs()) {
    if (!fused || !attribute.name.starts_with("activation"))
      addAttribute(attribute.name, attributeText(attribute.value));
  }
  if (node.body) {
    std::vector<std::string> types;
    for (const GraphNode& inner : node.body->nodes()) types.push_back(layerType(inner));
    addAttribute("body", join(types, ", "));
  }
  JsonTree facts{{"values", std::move(values)}, {"attributes", attributes}, {"macs", orNull(macs)}};
  addIfAny(facts, {{"pass", printable(node.rewrittenBy)}});
  return facts;
}

}  // namespace

void markErrors(Diagram& diagram, const std::vector<Accuracy::Signal>& layers) {
  std::unordered_map<std::string_view, const Accuracy::Signal*> byName;
  for (const Accuracy::Signal& layer : layers) byName[layer.name] = &layer;
  for (Diagram::Box& box : diagram.boxes) {
    if (box.type.empty() || !byName.contains(box.name)) continue;
    const Accuracy::Signal& layer = *byName[box.name];
    box.facts["error"] = {{"snr", std::round(10 * layer.snrDb) / 10},
                          {"added", withDigits(3, layer.blame())},
                          {"atOutputs", layer.harm.has_value()}};
    if (layer.histogram.empty()) continue;
    box.facts["histogram"] = {
        {"range", {withDigits(4, layer.range[0]), withDigits(4, layer.range[1])}},
        {"margin", Accuracy::Signal::kMargin},
        {"counts", layer.histogram}};
  }
}

Diagram inspectedDiagram(const Graph& graph) {
  std::unordered_map<std::string_view, const GraphNode*> nodes;
  for (const GraphNode& node : graph.nodes()) nodes[node.name()] = &node;
  std::unordered_map<std::string_view, const Value*> ports;
  for (const Value* input : graph.inputs()) ports[input->name()] = input;
  for (const Value* output : graph.outputs()) ports[output->name()] = output;
  const Graph sized = withBatchOfOne(graph);
  std::unordered_map<std::string_view, std::optional<double>> macs;
  for (const GraphNode& node : sized.nodes()) macs[node.name()] = macsOf(node);

  Diagram diagram = diagramOf(graph);
  for (Diagram::Box& box : diagram.boxes) {
    if (box.kind == Diagram::Box::Input || box.kind == Diagram::Box::Output) {
      box.facts["values"].push_back(spellValue(ports.at(box.name), "value"));
    } else {
      box.facts = factsOf(*nodes.at(box.name), macs[box.name]);
    }
  }
  return diagram;
}

}  // namespace ceras::html
