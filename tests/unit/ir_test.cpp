#include <cmath>
#include <cstring>

#include "fixtures.hpp"
#include "ir/dtype.hpp"

namespace ceras::test {
namespace {

uint16_t halfBits(DType dtype, double value) {
  return Tensor::scalar(dtype, value).data<uint16_t>()[0];
}

TEST_CASE("16-bit floats round to nearest even, once") {
  CHECK(halfBits(DType::Float16, 1) == 0x3C00);
  CHECK(halfBits(DType::Float16, -0.0) == 0x8000);
  CHECK(halfBits(DType::Float16, 65519.9) == 0x7BFF);
  CHECK(halfBits(DType::Float16, 65520) == 0x7C00);
  CHECK(halfBits(DType::Float16, 0x1p-24) == 0x0001);
  CHECK(halfBits(DType::Float16, 0x1p-25) == 0x0000);
  CHECK(halfBits(DType::Float16, 1 + 0x1p-11) == 0x3C00);
  // By way of float32 this would become a tie, and round down.
  CHECK(halfBits(DType::Float16, 1 + 0x1p-11 + 0x1p-40) == 0x3C01);
  CHECK(halfBits(DType::BFloat16, 3.140625) == 0x4049);
}

TEST_CASE("every 16-bit float survives a trip through double") {
  std::vector<uint16_t> all(65536);
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<uint16_t>(i);
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    const Tensor wide =
        Tensor::copyOf(dtype, {65536}, std::as_bytes(std::span(all))).as(DType::Float64);
    const Tensor back = wide.as(dtype);
    size_t changed = 0;
    for (size_t i = 0; i < all.size(); ++i)
      changed += !std::isnan(wide.data<double>()[i]) && back.data<uint16_t>()[i] != all[i] ? 1 : 0;
    CHECK(changed == 0);
  }
}

TEST_CASE("unaligned bytes are copied only when they are read as numbers") {
  const float value = 2.5F;
  auto storage = std::make_shared<std::array<std::byte, 8>>();
  std::memcpy(&(*storage)[1], &value, sizeof value);
  const Tensor view(DType::Float32, {1}, std::span(*storage).subspan(1, 4), storage);
  CHECK(view.reshaped({1, 1}).bytes().data() == &(*storage)[1]);
  CHECK(view.as(DType::Float32).data<float>()[0] == value);
}

TEST_CASE("symbols are equal by identity, not by name") {
  const Dim first = Dim::symbol("n");
  CHECK(first.sameAs(Shape{first}[0]));
  CHECK_FALSE(first.sameAs(Dim::symbol("n")));
  CHECK_FALSE(Dim().sameAs(Dim()));
}

TEST_CASE("use lists stay right under random edits") {
  Graph graph;
  Random random(7);
  Values values{graph.addInput("x"), graph.addInput("y")};
  const auto pick = [&](size_t below) { return values[random.bits() % below]; };
  for (int i = 0; i < 50; ++i) {
    GraphNode& node = graph.addNode("n", "Any", "", 1);
    Graph::connect(node, {pick(values.size()), pick(values.size()), pick(values.size())});
    values.push_back(node.output());
  }
  for (int i = 0; i < 200; ++i) {
    if (i % 20 == 0) graph.setOutputs({pick(5), pick(5), pick(values.size()), pick(values.size())});
    const size_t later = 1 + random.bits() % (values.size() - 1);
    graph.replaceUses(values[later], pick(later));
    REQUIRE(values[later]->uses().empty());
    REQUIRE_FALSE(values[later]->isGraphOutput());
    REQUIRE_NOTHROW(checkInvariants(graph));
  }
}

TEST_CASE("the invariants find a value that is read before it is defined") {
  Graph graph;
  GraphNode& first = graph.addNode("first", "Any", "", 1);
  Graph::connect(first, {graph.addNode("second", "Any", "", 1).output()});
  CHECK_THROWS_WITH(checkInvariants(graph), ContainsSubstring("'first' reads a value"));
}

TEST_CASE("a value that only a subgraph reads has a use") {
  const Model model = modelOf(R"(
    "inputs": [{"name": "x", "shape": [2]}, {"name": "c", "dtype": "bool", "shape": []}],
    "outputs": ["if"],
    "layers": [
      {"name": "if", "type": "If", "domain": "ai.onnx", "inputs": ["c"], "attrs": {
        "then_branch": {"graph": {"outputs": ["a"], "layers": [{"name": "a", "type": "Neg", "inputs": ["t"]}]}},
        "else_branch": {"graph": {"outputs": ["b"], "layers": [{"name": "b", "type": "Abs", "inputs": ["x"]}]}}}},
      {"name": "t", "type": "Tanh", "inputs": ["x"]}])");
  const GraphNode& tanh = model.graph.nodes().front();
  REQUIRE(tanh.name() == "t");
  REQUIRE(tanh.output()->hasOneUse());
  CHECK(tanh.output()->uses()[0].node->name() == "if");
  CHECK(model.graph.outputs()[0]->type().str() == "float32[2]");
}

TEST_CASE("a program cannot replace a built-in operator") {
  OpRegistry registry = OpRegistry::builtin();
  OpDef own{.name = "GridSample", .infer = [](const OpCall&) { return Types(1); }};
  CHECK_THROWS_WITH(registry.add(own), ContainsSubstring("registered twice"));
  own.domain = "com.example";
  registry.add(own);
  CHECK(registry.find("GridSample", 20)->domain.empty());
  CHECK(registry.find("com.example::GridSample", 20)->domain == own.domain);
}

}  // namespace
}  // namespace ceras::test
