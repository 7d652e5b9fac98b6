// What a pass of another program can count on.
#include "common/match.hpp"
#include "fixtures.hpp"
#include "kernels/kernels.hpp"
#include "rewrite/activations.hpp"
#include "verify/checked_run.hpp"

namespace ceras::test {
namespace {

constexpr const char* kFusedLayer = R"(
    "inputs": [{"name": "x", "shape": [8, 2]}], "outputs": ["dense"],
    "layers": [{"name": "dense", "type": "Dense", "inputs": ["x", "w"], "attrs": {"activation": "relu"}}],
    "tensors": {"w": {"shape": [2, 2], "data": [0.3, -1.7, 0.9, 0.1]}})";

CheckedRun runAlone(const Pass& pass, Model& model, bool verify = false) {
  PassLog log;
  const Model source = model.clone();
  return runChecked(
      {{&pass}},
      {model, nullptr, {}, log, [](const std::string&) {}, nullptr, nullptr, nullptr, &source},
      verify);
}

TEST_CASE("a pass sees a fused activation among the attributes, unless it asks for a layer") {
  for (const bool apart : {false, true}) {
    Model model = modelOf(kFusedLayer);
    std::vector<std::string> seen;
    const auto look = [&](const Node& node) -> Rewrite {
      seen.push_back(node.type() + (node.attrs().has("activation") ? "+" : ""));
      return NoMatch();
    };
    runAlone({.name = "look", .rules = {{"look", {}, look}}, .seesActivationsApart = apart}, model);
    CHECK(join(seen, " ") == (apart ? "Gemm Relu" : "Gemm+"));
    CHECK(hostOf(model.graph.nodes().back()) == &model.graph.nodes().front());
  }
}

TEST_CASE("a whole-model step runs after the rules, and has the source") {
  Model model = modelOf(kFusedLayer);
  Pass pass{.name = "swap", .seesActivationsApart = true};
  pass.rules = {{"swap", {"Relu"}, [](const Node& node) {
                   return passes::rebuild(node, "Tanh", {node.input(0)});
                 }}};
  std::string seen;
  pass.wholeModel = [&](PassContext& context) {
    seen = context.source->graph.nodes().back().type() + " " +
           context.model.graph.nodes().back().type();
  };
  runAlone(pass, model);
  CHECK(seen == "Relu Tanh");
  CHECK(joined(model).graph.nodes().size() == 1);
}

TEST_CASE("the check follows from what a rule says that it does to the numbers") {
  const auto outcome = [](double factor, bool keepsBits, bool approximate) {
    Model model = modelOf(kFusedLayer);
    const auto scale = [=](const Node& node) -> Rewrite {
      Patch patch;
      const auto number = [&](double value) {
        return patch.constant(Tensor::scalar(DType::Float32, value));
      };
      const Patch::Ref scaled = patch.add("Mul", {node.input(0), number(factor)});
      return patch.replace(node.output(), patch.add("Max", {scaled, number(0)}));
    };
    return runAlone({.name = "scale",
                     .rules = {{"scale", {"Relu"}, scale, approximate, keepsBits}},
                     .seesActivationsApart = true},
                    model, true)
        .failure.empty();
  };
  constexpr double kNextToOne = 1 + 0x1p-23;
  CHECK(outcome(1, true, false));
  CHECK_FALSE(outcome(kNextToOne, true, false));
  CHECK(outcome(kNextToOne, false, false));
  CHECK_FALSE(outcome(1.01, false, false));
  CHECK(outcome(1.01, false, true));
}

TEST_CASE("operators of one name in two domains are not taken for each other") {
  OpRegistry ops = OpRegistry::builtin();
  const OpDef own{
      .name = "Relu", .domain = "example", .operands = {{"x"}}, .infer = [](const OpCall& call) {
        return Types{call.type(0)};
      }};
  ops.add(own);
  CHECK_THROWS_WITH(ops.add(own), ContainsSubstring("registered twice"));
  CHECK(ops.find("Relu", 17)->domain.empty());
  CHECK(ops.find("example::Relu", 17) == ops.find("example", "Relu", 17));
  CHECK(ops.find("other", "Relu", 17) == nullptr);

  Model model = parseModel(InputFile::fromMemory(R"({"format": "ceras",
      "inputs": [{"name": "x", "shape": [2]}], "outputs": ["own", "standard"],
      "layers": [{"name": "own", "type": "Relu", "domain": "example", "inputs": ["x"]},
                 {"name": "standard", "type": "Relu", "inputs": ["x"]}]})"),
                           "two.json", ops);
  for (const auto& [root, layer] : {std::pair{"Relu", "standard"}, {"example::Relu", "own"}}) {
    std::string seen;
    const auto look = [&](const Node& node) -> Rewrite {
      seen += node.name();
      return NoMatch();
    };
    runAlone({.name = "look", .rules = {{"look", {root}, look}}}, model);
    CHECK(seen == layer);
  }
}

TEST_CASE("a kernel refuses a type that it does not compute in") {
  kernels::Context context;
  int32_t x = 1;
  CHECK_THROWS_WITH(
      kernels::activate(context, {kernels::Type::Int32, 1, {kernels::Activation::Relu}}, &x, &x),
      ContainsSubstring("does not compute in"));
}

}  // namespace
}  // namespace ceras::test
