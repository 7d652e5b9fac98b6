#include "ops/integer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/rounding.hpp"
#include "ops/common.hpp"
#include "ops/infer.hpp"

namespace ceras::ops {
namespace {

void expectWithin(std::string_view name, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most)
    fail("'{}' has {}, which is not from {} to {}", name, value, least, most);
}

Grid checked(const Grid& grid, std::string_view prefix, std::string_view plural) {
  expectWithin(fmt::format("{}bits", prefix), grid.bits, 2, 16);
  expectWithin(fmt::format("{}zero_point{}", prefix, plural), grid.zero, grid.lowest(),
               grid.highest());
  if (!(grid.scale > 0 && std::isfinite(grid.scale)))
    fail("'{}scale{}' must be positive", prefix, plural);
  return grid;
}

}  // namespace

int64_t Grid::integerOf(double real) const {
  const double q = std::nearbyint(real / scale) + static_cast<double>(zero);
  return std::isnan(q) ? zero
                       : static_cast<int64_t>(std::clamp(q, static_cast<double>(lowest()),
                                                         static_cast<double>(highest())));
}

Tensor Grid::integersOf(const Tensor& reals) const {
  Ints integers;
  for (const double real : reals.values<double>()) integers.push_back(integerOf(real));
  return Tensor::of(reals.shape(), integers).as(dtype());
}

Tensor Grid::realsOf(const Tensor& integers) const {
  std::vector<float> reals = integers.values<float>();
  for (float& real : reals) real = (real - static_cast<float>(zero)) * scale;
  return Tensor::of(integers.shape(), reals);
}

Grid Grid::of(const Attrs& attrs) {
  return checked({attrs.real("scale"), attrs.integer("zero_point"), attrs.integer("bits")}, "", "");
}

Grid Grid::ofInput(const Attrs& attrs, size_t index) {
  const std::vector<float>& scales = attrs.reals("input_scales");
  const Ints& zeros = attrs.ints("input_zero_points");
  const Ints& widths = attrs.ints("input_bits");
  if (index >= std::min({scales.size(), zeros.size(), widths.size()}))
    fail("'input_scales', 'input_zero_points' and 'input_bits' need an entry for each input");
  return checked({scales[index], zeros[index], widths[index]}, "input_", "s");
}

void Grid::store(Attrs& attrs) const {
  attrs.set("scale", scale);
  attrs.set("zero_point", zero);
  attrs.set("bits", bits);
}

void Grid::storeInputs(const std::vector<Grid>& grids, Attrs& attrs) {
  std::vector<float> scales;
  Ints zeros;
  Ints widths;
  for (const Grid& grid : grids) {
    scales.push_back(grid.scale);
    zeros.push_back(grid.zero);
    widths.push_back(grid.bits);
  }
  attrs.set("input_scales", scales);
  attrs.set("input_zero_points", zeros);
  attrs.set("input_bits", widths);
}

const std::vector<std::string>& roundingNames() {
  static const std::vector<std::string> names{"half_up", "half_even", "half_away", "floor",
                                              "tflite"};
  return names;
}

bool hasIntegerLayers(const Graph& graph) {
  bool any = false;
  forEachGraph(graph, [&](const Graph& nested) {
    any = any || std::any_of(nested.nodes().begin(), nested.nodes().end(), isIntegerLayer);
  });
  return any;
}

std::map<const Value*, Grid> gridsOf(const Graph& graph) {
  std::map<const Value*, Grid> grids;
  for (const GraphNode& node : graph.nodes()) {
    if (isIntegerLayer(node) && node.attrs().has("scale"))
      grids[node.output()] = Grid::of(node.attrs());
    for (const Value* x : node.inputs().first(movedOperands(node))) {
      if (!grids.contains(x)) continue;
      for (const Value* y : node.outputs()) grids[y] = grids[x];
    }
  }
  return grids;
}

kernels::Epilogue epilogueOf(const Attrs& attrs) {
  const Grid grid = Grid::of(attrs);
  const std::string rounding = attrs.has("rounding") ? attrs.text("rounding") : "half_even";
  const auto mode = std::find(roundingNames().begin(), roundingNames().end(), rounding);
  if (mode == roundingNames().end())
    fail("'rounding' is '{}', and not one of {}", rounding, join(roundingNames(), ", "));
  expectWithin("min", attrs.integer("min"), grid.lowest(), grid.highest());
  expectWithin("max", attrs.integer("max"), attrs.integer("min"), grid.highest());
  return {plan::kernelType(grid.dtype()),
          static_cast<kernels::Rounding>(mode - roundingNames().begin()),
          static_cast<int32_t>(grid.zero), static_cast<int32_t>(attrs.integer("min")),
          static_cast<int32_t>(attrs.integer("max"))};
}

plan::Builder::Scaling scalingOf(const OpCall& call) {
  const Attrs& attrs = call.attrs;
  const bool stored = attrs.has("accumulator_bits");
  const auto listAt = [&](size_t index, std::string_view name) {
    if (stored && !call.value(index)) fail<Unsupported>("'{}' must be a constant", name);
    Ints list = stored ? call.value(index).values<int64_t>() : attrs.ints(name);
    if (list.empty()) fail("'{}' is empty", name);
    return list;
  };
  plan::Builder::Scaling scaling{stored ? listAt(2, "bias") : Ints{0}, listAt(3, "multipliers"),
                                 listAt(4, "shifts"), epilogueOf(attrs)};
  constexpr int64_t kLargestBias = int64_t{1} << 62U;
  for (const int64_t bias : scaling.bias) expectWithin("bias", bias, -kLargestBias, kLargestBias);
  for (const int64_t multiplier : scaling.multipliers)
    expectWithin("multipliers", multiplier, -INT32_MAX, INT32_MAX);
  for (const int64_t shift : scaling.shifts)
    expectWithin("shifts", shift, kernels::kLeastShift, kernels::kMostShift);
  return scaling;
}

Tensor weightByOutput(const OpCall& call, bool transposed) {
  const Tensor& weight = call.value(1);
  if (!weight) fail<Unsupported>("the weight must be a constant");
  if (!transposed || weight.size() == 0) return weight;
  const int64_t groups = call.attrs.integer("group");
  const Ints& shape = weight.shape();
  return ops::transposed(
      weight.reshaped({groups, shape[0] / groups, shape[1], productOf(shape, 2, weight.rank())}),
      {0, 2, 1, 3});
}

int64_t bitsFor(int64_t least, int64_t most) {
  return 1 + static_cast<int64_t>(
                 std::bit_width(static_cast<uint64_t>(std::max({~least, most, int64_t{0}}))));
}

Ints worstCaseBits(const Tensor& rows, const Ints& bias, const Grid& input) {
  Ints bits;
  for (const auto& [least, most] : plan::sumBounds(
           rows, std::ssize(bias), input.lowest() - input.zero, input.highest() - input.zero)) {
    const int64_t b = bias[bits.size()];
    bits.push_back(bitsFor(least + std::min<int64_t>(b, 0), most + std::max<int64_t>(b, 0)));
  }
  return bits;
}

void setFunction(Attrs& attrs, const Activation& activation) {
  const ActivationInfo& info = infoOf(activation);
  attrs.set("function", std::string(info.name));
  const Activation usual = info.withDefaults();
  if (usual.alpha != activation.alpha || usual.beta != activation.beta)
    attrs.set("parameters", std::vector{activation.alpha, activation.beta});
}

std::optional<Activation> functionOf(const Attrs& attrs) {
  for (const ActivationInfo& info : activationTable()) {
    if (!attrs.has("function") || attrs.text("function") != info.name) continue;
    if (!attrs.has("parameters") || attrs.reals("parameters").size() != 2)
      return info.withDefaults();
    return Activation{info.kind, attrs.reals("parameters")[0], attrs.reals("parameters")[1]};
  }
  return std::nullopt;
}

void exposeAccumulators(Graph& graph) {
  for (GraphNode& node : graph.nodes()) {
    if (!hasAccumulator(node) || node.outputs().size() > 1) continue;
    GraphNode& twin = graph.addNode(node.name(), node.type(), {}, 2, &node);
    twin.bind(*node.op());
    twin.mutableAttrs() = node.attrs();
    Graph::connect(twin, {node.inputs().begin(), node.inputs().end()});
    twin.result()->copyFacts(*node.result());
    twin.result(1)->rename(node.name() + ".accumulator");
    inferNode(graph, twin);
    graph.replaceUses(node.output(), twin.output());
    graph.erase(node);
  }
  graph.compact();
  makeNamesUnique(graph);
}

}  // namespace ceras::ops
