// Which unit gets each layer, and what then crosses to it, as docs/targets.md describes.
#include "schedule/placement.hpp"

#include "fixtures.hpp"

namespace ceras::test {
namespace {

using schedule::Placement;
using target::Target;
using Names = std::vector<std::string>;

struct Layer {
  std::string name;
  std::string type;
  Names inputs;
};

// Of a 1x1 Conv with the weight "w", and of any tensor that comes from "x".
constexpr double kConvMacs = 2 * 2 * 3 * 4;
constexpr double kTensorBytes = 2 * 3 * 4 * sizeof(float);

Placement placed(const std::vector<Layer>& layers, const Target& target, Names outputs = {},
                 const std::string& shape = "[1, 2, 3, 4]") {
  const auto listOf = [](const Names& names) { return "[\"" + join(names, "\", \"") + "\"]"; };
  Names items;
  for (const Layer& layer : layers) {
    items.push_back(fmt::format(R"({{"name": "{}", "type": "{}", "inputs": {}}})", layer.name,
                                layer.type, listOf(layer.inputs)));
  }
  outputs.push_back(layers.back().name);
  const Model model = modelOf(fmt::format(
      R"("inputs": [{{"name": "x", "shape": {}}}], "outputs": {}, "layers": [{}],
         "tensors": {{"w": {{"shape": [2, 2, 1, 1], "data": [1, 2, 3, 4]}}}})",
      shape, listOf(outputs), join(items, ", ")));
  return schedule::place(model, target);
}

Names unitsOf(const Placement& placement) {
  Names units;
  for (const Placement::Layer& layer : placement.layers) units.push_back(layer.unit);
  return units;
}

/// ">name" goes to the circuit, and "<name" comes back.
Names crossingsOf(const Placement& placement) {
  Names crossings;
  for (const Placement::Transfer& transfer : placement.transfers)
    crossings.push_back((transfer.toCircuit ? ">" : "<") + transfer.tensor);
  return crossings;
}

target::Unit convUnit(const std::string& name, const std::vector<Names>& chains = {Names()}) {
  return {.name = name, .ops = {"Conv"}, .chains = chains};
}

std::vector<Layer> residual() {
  return {
      {"conv", "Conv2D", {"x", "w"}}, {"relu", "Relu", {"conv"}}, {"sum", "Add", {"x", "relu"}}};
}

TEST_CASE("a layer goes to the first unit of those that take the longest chain after it") {
  const Placement placement =
      placed(residual(), {.units = {convUnit("short", {{"Relu"}}),
                                    convUnit("long", {{"Relu"}, {"Relu", "Add"}, Names()}),
                                    convUnit("late", {{"Relu", "Add"}})}});
  CHECK(unitsOf(placement) == Names{"long", "long", "long"});
  CHECK(placement.layers.at(2).leader == "conv");
  CHECK(crossingsOf(placement) == Names{">x", "<sum"});
}

TEST_CASE("a chain ends at a result that has another reader") {
  const Target target{.units = {convUnit("u", {Names(), {"Relu"}, {"Relu", "Add"}})}};
  CHECK(unitsOf(placed(residual(), target, {"relu"})) == Names{"u", "u", "cpu"});
  CHECK(unitsOf(placed(residual(), target, {"conv"})) == Names{"u", "cpu", "cpu"});
}

TEST_CASE("of two layers that could take one Add, the earlier does") {
  const Placement placement =
      placed({{"a", "Conv2D", {"x", "w"}}, {"b", "Conv2D", {"x", "w"}}, {"sum", "Add", {"b", "a"}}},
             {.units = {convUnit("adder", {{"Add"}}), convUnit("plain")}});
  CHECK(unitsOf(placement) == Names{"adder", "plain", "adder"});
  CHECK(placement.layers.at(2).leader == "a");
}

TEST_CASE("an Add goes to the layer that cannot run without it, though another comes first") {
  const Placement placement =
      placed({{"a", "Conv2D", {"x", "w"}},
              {"relu", "Relu", {"a"}},
              {"b", "Conv2D", {"x", "w"}},
              {"sum", "Add", {"relu", "b"}}},
             {.units = {convUnit("u", {{"Relu"}, {"Relu", "Add"}, {"Add"}})}});
  CHECK(unitsOf(placement) == Names{"u", "u", "u", "u"});
  CHECK(placement.layers.at(3).leader == "b");
}

TEST_CASE("of two units, a layer goes to the faster") {
  Target target{.units = {convUnit("slow"), convUnit("fast")}};
  target.units[0].macsPerCycle = 2;
  target.units[1].macsPerCycle = 8;
  CHECK(unitsOf(placed({{"conv", "Conv2D", {"x", "w"}}}, target)) == Names{"fast"});
}

TEST_CASE("an Identity breaks no chain, and by itself is free") {
  const Placement placement = placed({{"conv", "Conv2D", {"x", "w"}},
                                      {"same", "Identity", {"conv"}},
                                      {"relu", "Relu", {"same"}},
                                      {"last", "Identity", {"relu"}}},
                                     {.units = {convUnit("u", {{"Relu"}})}});
  CHECK(unitsOf(placement) == Names{"u", "u", "u", "free"});
}

TEST_CASE("each layer on the CPU has its reason") {
  target::Unit wide = convUnit("wide");
  wide.limits = {{"in_channels", {.min = 3}}};
  const Placement placement =
      placed(residual(), {.units = {wide, convUnit("picky", {{"Relu", "Tanh"}})}});
  REQUIRE(unitsOf(placement) == Names{"cpu", "cpu", "cpu"});
  CHECK(placement.layers[0].reason ==
        "in_channels 2 is below 3, and the layers after it are no chain that 'picky' runs");
  CHECK_THAT(placement.layers[1].reason, ContainsSubstring("'picky' runs Relu only in a chain"));
  CHECK(placement.layers[2].reason == "no unit runs Add");
  CHECK(placement.transfers.empty());
}

TEST_CASE("a layer that makes a weight is not placed, and its result does not cross") {
  const Placement placement =
      placed({{"v", "Neg", {"w"}}, {"conv", "Conv2D", {"x", "v"}}}, {.units = {convUnit("u")}});
  CHECK(unitsOf(placement) == Names{"u"});
  CHECK(crossingsOf(placement) == Names{">x", "<conv"});
}

TEST_CASE("times follow from the rates, and are absent without them") {
  Target target{.units = {convUnit("u")}, .clockMhz = 2, .transferMbPerS = 4};
  CHECK_FALSE(placed(residual(), target).circuitMs);
  target.units[0].macsPerCycle = 8;
  const Placement placement = placed(residual(), target);
  CHECK(std::abs(placement.circuitMs.value() - 0.003) < 1e-12);  // 6 cycles.
  CHECK(std::abs(placement.transferMs.value() - placement.busBytes() / 4e3) < 1e-12);
  CHECK(placement.busBytes() == 208);  // Three images of 64 bytes, and the weights.
  target.clockMhz = target.transferMbPerS = 0;
  CHECK_FALSE(placed(residual(), target).circuitMs);
  CHECK_FALSE(placed(residual(), target).transferMs);
}

TEST_CASE("a dynamic batch counts as 1, and any other dynamic size leaves the count incomplete") {
  const Target target{.units = {convUnit("u")}};
  const Placement batched = placed(residual(), target, {}, R"(["n", 2, 3, 4])");
  CHECK(batched.complete);
  CHECK(batched.circuitMacs == kConvMacs);
  CHECK(batched.transferBytes() == 2 * kTensorBytes);
  CHECK_FALSE(placed(residual(), target, {}, R"([1, 2, "h", 4])").complete);
}

std::vector<Layer> randomLayers(Random& random) {
  const Names types{"Conv2D", "Conv2D", "Relu", "Add", "Tanh", "Neg"};
  std::vector<Layer> layers;
  const auto recent = [&] {
    const int64_t at = std::ssize(layers) - std::max<int64_t>(between(random, -2, 3), 1);
    return at < 0 ? "x" : layers[at].name;
  };
  while (layers.size() < 12) {
    Layer layer{fmt::format("l{}", layers.size()), types[between(random, 0, 5)], {recent()}};
    if (layer.type == "Conv2D") layer.inputs.emplace_back("w");
    if (layer.type == "Add") layer.inputs.push_back(recent());
    layers.push_back(layer);
  }
  return layers;
}

TEST_CASE("in random graphs, chains, crossings and MACs agree with a plain count") {
  const Target target{.units = {convUnit("u", {Names(), {"Relu"}, {"Add"}})}, .free = {"Neg"}};
  for (uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const std::vector<Layer> layers = randomLayers(random);
    std::map<std::string, Names> readers{{layers.back().name, {"the caller"}}};
    for (const Layer& layer : layers) {
      for (const std::string& input : layer.inputs) readers[input].push_back(layer.name);
    }

    Names units;
    std::set<std::string> convs;
    std::set<std::string> onCircuit;
    for (const auto& [name, type, inputs] : layers) {
      bool onUnit = type == "Conv2D";
      if (onUnit) convs.insert(name);
      for (const std::string& input : inputs)
        onUnit |= (type == "Relu" || type == "Add") && convs.contains(input) &&
                  readers[input].size() == 1;
      units.emplace_back(onUnit ? "u" : "cpu");  // Neg is called free, but has to be computed.
      if (onUnit || (type == "Neg" && onCircuit.contains(inputs[0]))) onCircuit.insert(name);
    }
    std::set<std::string> crossings;
    for (const auto& [tensor, names] : readers) {
      for (const std::string& reader : names) {
        if (tensor != "w" && onCircuit.contains(tensor) != onCircuit.contains(reader))
          crossings.insert((onCircuit.contains(reader) ? ">" : "<") + tensor);
      }
    }

    const Placement placement = placed(layers, target);
    REQUIRE(unitsOf(placement) == units);
    Names found = crossingsOf(placement);
    std::sort(found.begin(), found.end());
    REQUIRE(found == Names(crossings.begin(), crossings.end()));
    REQUIRE(placement.transferBytes() == kTensorBytes * crossings.size());
    REQUIRE(placement.circuitMacs == kConvMacs * convs.size());
  }
}

}  // namespace
}  // namespace ceras::test
