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
  Rewriter rewriter(model);
  return runChecked(rewriter, {verify}, [&] { rewriter.run({&pass}); });
}

Rule renaming(const char* from, const char* to, bool approximate = true) {
  return {"swap",
          {from},
          [to](const Node& node) { return passes::rebuild(node, to, {node.input(0)}); },
          approximate};
}

TEST_CASE("a pass sees a fused activation as a layer of its own") {
  Model model = modelOf(kFusedLayer);
  std::vector<std::string> seen;
  const auto look = [&](const Node& node) -> Rewrite {
    seen.push_back(node.type() + (node.attrs().has("activation") ? "+" : ""));
    return NoMatch();
  };
  runAlone({.name = "look", .rules = {{"look", {}, look}}}, model);
  CHECK(join(seen, " ") == "Gemm Relu");
  CHECK(hostOf(model.graph.nodes().back()) == &model.graph.nodes().front());
}

TEST_CASE("a whole-model step takes turns with the rules") {
  Model model = modelOf(kFusedLayer);
  Pass pass{.name = "swap",
            .rules = {renaming("Relu", "Tanh"), renaming("Sigmoid", "HardSigmoid")}};
  std::vector<std::string> seen;
  pass.wholeModel = [&](PassContext& context) {
    seen.push_back(context.outputs()[0]->producer()->type());
    context.apply({renaming("Tanh", "Sigmoid")});
  };
  runAlone(pass, model);
  CHECK(join(seen, " ") == "Tanh HardSigmoid");
  CHECK(joined(model).graph.nodes().size() == 1);
}

TEST_CASE("a whole-model step cannot change the numbers unless it says so") {
  const auto failureOf = [](bool ruleSays, bool passSays) {
    Model model = modelOf(kFusedLayer);
    const auto step = [&](PassContext& context) {
      context.apply({renaming("Relu", "Tanh", ruleSays)});
    };
    return runAlone({.name = "swap", .wholeModel = step, .wholeModelApproximates = passSays}, model,
                    true)
        .failure;
  };
  CHECK(failureOf(true, true).empty());
  CHECK_THAT(failureOf(false, false), ContainsSubstring("pass 'swap' (rule 'swap') changes"));
  CHECK_THROWS_WITH(failureOf(true, false), ContainsSubstring("wholeModelApproximates"));
}

TEST_CASE("a step that undoes the rules is stopped") {
  Model model = modelOf(kFusedLayer);
  const auto undo = [](PassContext& context) { context.apply({renaming("Tanh", "Relu")}); };
  CHECK_THROWS_WITH(
      runAlone({.name = "loop", .rules = {renaming("Relu", "Tanh")}, .wholeModel = undo}, model),
      ContainsSubstring("pass 'loop' does not come to an end"));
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
    return runAlone(
               {.name = "scale", .rules = {{"scale", {"Relu"}, scale, approximate, keepsBits}}},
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
