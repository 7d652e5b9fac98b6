// An operator that states its facts gains from every analysis, with no other file changed.
#include "analysis/batch_axis.hpp"
#include "fit/library.hpp"
#include "fixtures.hpp"
#include "verify/checked_run.hpp"

namespace ceras::test {
namespace {

/// Turns each image upside down.
OpDef flip(bool statesFacts) {
  OpDef op{.name = "Flip", .domain = "example", .operands = {{"x"}}};
  op.infer = [](const OpCall& call) { return Types{call.type(0)}; };
  op.run = [](const OpCall& call, const Types& results) {
    const Ints shape = results[0].dims();
    std::vector<double> values = call.value(0).values<double>();
    const int64_t plane = shape[2] * shape[3];
    for (auto at = values.begin(); at != values.end(); at += plane) std::reverse(at, at + plane);
    return Tensors{Tensor::of(shape, values).as(results[0].dtype)};
  };
  if (!statesFacts) return op;
  op.traits = OpDef::Moves;
  op.routes = [](const OpCall&, const Types&) { return keptAxes({0, 1}); };
  return op;
}

struct Network {
  /// Conv, Flip, the `middle` layers, which read "a" and end in "b", and Conv.
  Network(bool statesFacts, const std::string& middle) {
    ops.add(flip(statesFacts));
    model = parseModel(InputFile::fromMemory(fmt::format(
                           R"({{"format": "ceras", "outputs": ["last"],
        "inputs": [{{"name": "x", "shape": ["n", 8, 4, 3]}}],
        "layers": [{{"name": "first", "type": "Conv2D", "inputs": ["x", "w1"]}},
                   {{"name": "a", "type": "Flip", "domain": "example", "inputs": ["first"]}}, {},
                   {{"name": "last", "type": "Conv2D", "inputs": ["b", "w2"]}}],
        "tensors": {{"w1": {}, "w2": {}, "k": {}}}}})",
                           middle, randomTensor({5, 8, 1, 1}, 1), randomTensor({8, 5, 1, 1}, 2),
                           randomTensor({5, 1, 1}, 3, 0.3, 3))),
                       "flip.json", ops);
  }

  /// The types of the layers after `work`, which --verify has found right.
  std::string after(const std::function<void(Rewriter&)>& work) {
    Rewriter rewriter(model);
    const CheckedRun run = runChecked(rewriter, {.verify = true}, [&] { work(rewriter); });
    CHECK(run.verification.value().status == Verification::Status::Passed);
    std::vector<std::string> types;
    for (const Node* node : rewriter.nodes()) types.push_back(node->type());
    return join(types, " ");
  }

  OpRegistry ops = OpRegistry::builtin();
  Model model;
};

constexpr const char* kRelu = R"({"name": "b", "type": "Relu", "inputs": ["a"]})";

TEST_CASE("a scale moves through an operator that says that it moves data") {
  const auto folded = [](bool statesFacts) {
    Network network(statesFacts, R"({"name": "scaled", "type": "Mul", "inputs": ["a", "k"]},
        {"name": "b", "type": "Flip", "domain": "example", "inputs": ["scaled"]})");
    return network.after(
        [](Rewriter& rewriter) { rewriter.run({builtins().passes.find("fold-affine")}); });
  };
  CHECK(folded(true) == "Conv Flip Flip Conv");
  CHECK(folded(false) == "Conv Flip Mul Flip Conv");
}

TEST_CASE("padded channels are carried through it") {
  const auto padded = [](bool statesFacts) {
    return Network(statesFacts, kRelu).after([](Rewriter& rewriter) {
      fit::applyRules("pad-channels", rewriter, nullptr, {});
    });
  };
  CHECK(padded(true) == "Conv Flip Relu Conv");
  CHECK(padded(false) == "Conv Slice Flip Relu Pad Conv");
}

TEST_CASE("the batch axis is followed through it") {
  CHECK(analysis::keepsSamplesApart(Network(true, kRelu).model, {{2, 8, 4, 3}}));
  CHECK_FALSE(analysis::keepsSamplesApart(Network(false, kRelu).model, {{2, 8, 4, 3}}));
}

}  // namespace
}  // namespace ceras::test
