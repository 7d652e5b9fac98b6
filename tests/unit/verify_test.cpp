// A check must be able to fail. These tests plant wrong rewrites and expect them to be caught.
#include <filesystem>

#include "common/layers.hpp"
#include "fixtures.hpp"
#include "ops/activation.hpp"
#include "pipeline/job.hpp"

namespace ceras::test {
namespace {

using passes::rebuild;

/// A detector in miniature, as freshly initialized: Conv, BatchNormalization and Swish feed class
/// scores that barely move, beside box coordinates that are large.
std::string detector() {
  return fmt::format(R"(
    "inputs": [{{"name": "x", "shape": [1, 3, 41, 40]}}], "outputs": ["out"],
    "layers": [
      {{"name": "conv", "type": "Conv2D", "inputs": ["x", "w"], "attrs": {{"pads": [1, 1, 1, 1], "strides": [2, 2]}}}},
      {{"name": "bn", "type": "BatchNormalization", "inputs": ["conv", "gamma", "beta", "mean", "var"], "attrs": {{"epsilon": 0.01}}}},
      {{"name": "act", "type": "Swish", "inputs": ["bn"]}},
      {{"name": "logits", "type": "Conv2D", "inputs": ["act", "faint", "prior"]}},
      {{"name": "scores", "type": "Sigmoid", "inputs": ["logits"]}},
      {{"name": "boxes", "type": "Conv2D", "inputs": ["x", "strong"], "attrs": {{"strides": [2, 2]}}}},
      {{"name": "out", "type": "Concat", "inputs": ["boxes", "scores"], "attrs": {{"axis": 1}}}}],
    "tensors": {{"w": {}, "gamma": {}, "beta": {}, "mean": {}, "var": {}, "faint": {}, "prior": {}, "strong": {}}})",
                     randomTensor({4, 3, 3, 3}, 1), randomTensor({4}, 2, 0.2, 1),
                     randomTensor({4}, 3), randomTensor({4}, 4), randomTensor({4}, 5, 0.2, 1),
                     randomTensor({8, 4, 1, 1}, 6, 1e-3), randomTensor({8}, 7, 0.1, -6),
                     randomTensor({4, 3, 1, 1}, 8, 100));
}

/// The message of the failed check; empty if it passed.
std::string verdictOn(Model& model, const Pass& pass, Verification* result = nullptr) {
  Verifier verifier(model, {}, [](const std::string&) {});
  std::vector<PassRecord> records;
  try {
    runStage(model, {&pass}, verifier, records);
    verifier.finish(model);
  } catch (const CheckFailed& failure) {
    return failure.what();
  }
  if (result) *result = verifier.result();
  return {};
}

std::string verdictOn(const std::string& root, const std::function<Rewrite(const Node&)>& rewrite,
                      const std::string& keys = detector()) {
  Model model = modelOf(keys);
  return verdictOn(model, {"planted", "", {{"wrong", {root}, rewrite}}});
}

/// Folds the BatchNormalization, after `spoil` has had a go at its scale and shift.
std::string verdictOnFold(const std::function<void(passes::Affine&)>& spoil) {
  return verdictOn("BatchNormalization", [&](const Node& norm) {
    passes::Affine affine = *passes::affineOf(norm);
    spoil(affine);
    Patch patch;
    patch.replace(
        norm.output(),
        *passes::FoldableLayer::feeding(norm.input(0), norm)->addFollowedBy(patch, affine));
    return patch;
  });
}

/// Rebuilds the layer `name` once, with one attribute changed.
auto withAttribute(const std::string& name, const Attribute& attribute) {
  return [=](const Node& node) -> Rewrite {
    Attrs attrs = node.attrs();
    attrs.set(attribute);
    if (node.name() != name || attrs == node.attrs()) return NoMatch();
    return rebuild(node, node.type(), passes::operandsOf(node), attrs);
  };
}

TEST_CASE("a right fold passes") {
  CHECK(verdictOnFold([](passes::Affine&) {}).empty());
}

TEST_CASE("a wrong fold fails, naming the pass and the layer") {
  const auto blamed =
      ContainsSubstring("pass 'planted' (rule 'wrong') changes the result of layer 'bn'");
  CHECK_THAT(verdictOnFold([](auto& affine) { affine.scale[2] *= 1.001; }), blamed);
  CHECK_THAT(verdictOnFold([](auto& affine) { affine.shift[0] += 0.003; }), blamed);
  CHECK_THAT(verdictOnFold([](auto& affine) { std::swap(affine.scale[0], affine.scale[1]); }),
             blamed);
  CHECK_THAT(verdictOn("BatchNormalization", withAttribute("bn", {"epsilon", 1e-5F})), blamed);
}

TEST_CASE("a nonsense activation fails although the output barely feels it") {
  CHECK_THAT(
      verdictOn("Swish", [](const Node& node) { return rebuild(node, "Tanh", {node.input(0)}); }),
      ContainsSubstring("layer 'act'"));
}

TEST_CASE("a mistake that only large values reach fails") {
  const std::string relu = R"("inputs": [{"name": "x", "shape": [1, 2, 4, 4]}], "outputs": ["r"],
                              "layers": [{"name": "r", "type": "Relu", "inputs": ["x"]}])";
  const auto toRelu6 = [](const Node& node) {
    return rebuild(node, "Clip", {node.input(0)}, {{"min", 0.0F}, {"max", 6.0F}});
  };
  CHECK_THAT(verdictOn("Relu", toRelu6, relu), ContainsSubstring("layer 'r'"));
}

TEST_CASE("the smaller image keeps borders and stride parity") {
  // Dropping the bottom padding changes the result only for an odd height, as 41 is.
  const std::string pool =
      R"("inputs": [{"name": "x", "shape": [1, 1, 41, 40]}], "outputs": ["p"], "layers": [
      {"name": "p", "type": "AveragePool", "inputs": ["x"],
       "attrs": {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 0]}}])";
  CHECK_THAT(verdictOn("AveragePool", withAttribute("p", {"count_include_pad", int64_t{1}}), pool),
             ContainsSubstring("changes the result"));
  CHECK_THAT(verdictOn("Conv", withAttribute("conv", {"pads", Ints{1, 0, 1, 1}})),
             ContainsSubstring("changes the result"));
}

TEST_CASE("a patch that changes a shape fails even without a verifier") {
  Model model = modelOf(detector());
  const Pass pass{
      "planted", "", {{"wrong", {"Conv"}, withAttribute("conv", {"strides", Ints{1, 1}})}}};
  PipelineObserver nobody;
  std::vector<PassRecord> records;
  CHECK_THROWS_WITH(runStage(model, {&pass}, nobody, records),
                    ContainsSubstring("its replacement is float32[1,4,41,40]"));
  model.graph.compact();
  CHECK(model.graph.nodes().size() == 7);
}

TEST_CASE("the whole-model check sees wrong scores beside large boxes, and finds the layer") {
  Model model = modelOf(detector());
  Verifier verifier(model, {}, [](const std::string&) {});
  for (GraphNode& node : model.graph.nodes()) {
    if (node.is("Swish")) node.mutableAttrs().set("alpha", 0.5F);  // Behind the verifier's back.
  }
  CHECK_THROWS_WITH(verifier.finish(model),
                    ContainsSubstring("output 'out' differs") &&
                        ContainsSubstring("first layer to differ is 'act'"));
  CHECK(verifier.result().outputs[0].exact->overall < 1e-6);  // Over the whole tensor it is lost.
}

TEST_CASE("an approximate rewrite is measured and does not fail") {
  Model model = modelOf(detector());
  Verification result;
  REQUIRE(verdictOn(model, *builtins().passes.find("hard-swish"), &result).empty());
  CHECK(result.status == Verification::Status::Passed);
  REQUIRE(result.rewrites.size() == 1);
  CHECK(result.rewrites[0].verdict.discrepancy.overall > 0.01);
  CHECK(result.rewrites[0].verdict.discrepancy.overall < 0.2);
  CHECK(result.outputs[0].approximate->channel > 0.01);
}

TEST_CASE("rules that undo each other are stopped and named") {
  const auto rename = [](const std::string& type) {
    return [=](const Node& node) { return rebuild(node, type, {node.input(0)}); };
  };
  Model model = modelOf(detector());
  const Pass pass{
      "loop", "", {{"there", {"Sigmoid"}, rename("Tanh")}, {"back", {"Tanh"}, rename("Sigmoid")}}};
  PipelineObserver nobody;
  std::vector<PassRecord> records;
  CHECK_THROWS_WITH(runStage(model, {&pass}, nobody, records),
                    ContainsSubstring("still firing: back, there"));
}

TEST_CASE("a failed check exits 3, keeps the old model and writes the diagnostics") {
  std::string folder = std::filesystem::temp_directory_path() / "failed-check-XXXXXX";
  REQUIRE(mkdtemp(folder.data()));
  const std::string input = folder + "/in.json";
  const std::string output = folder + "/out.json";
  const std::string report = folder + "/report.json";
  writeFile(input, R"({"format": "ceras", )" + detector() + "}");
  writeFile(output, "the old model");

  Registry registry;
  registry.passes.add({"planted", "", {{"wrong", {"Swish"}, [](const Node& node) {
                                          return rebuild(node, "Relu", {node.input(0)});
                                        }}}});
  const std::vector<const char*> argv{"ceras-opt",    "--planted",   "--verify",
                                      "--quiet",      input.c_str(), "-o",
                                      output.c_str(), "--report",    report.c_str()};
  CHECK(optMain(static_cast<int>(argv.size()), argv.data(), registry) == 3);
  CHECK(InputFile::open(output)->text() == "the old model");
  CHECK(Json::parse(InputFile::open(report)->text()).at("verification").at("status").text() ==
        "failed");
  CHECK(fileExists(folder + "/out.dot"));
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace ceras::test
