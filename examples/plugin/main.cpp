// ceras-opt with one more operator and one more pass:
//
//   Square(x) = x * x
//   --square:  Mul(x, x)  =>  Square(x)
#include <ceras/tool.hpp>

namespace {

using namespace ceras;

Types inferSquare(const OpCall& call) { return {{call.type(0).dtype, call.type(0).shape}}; }

// --verify and constant folding run this.
Tensors runSquare(const OpCall& call, const Types& results) {
  std::vector<double> values = call.value(0).values<double>();
  for (double& value : values) value *= value;
  return {Tensor::of(results[0].dims(), values).as(results[0].dtype)};
}

// ONNX output gets this in place of the operator, so that any runtime can run it.
Patch expandSquare(const Node& square) {
  Patch patch;
  patch.replace(square.output(), patch.add("Mul", {square.input(0), square.input(0)}));
  return patch;
}

Rewrite mulToSquare(const Node& mul) {
  if (mul.input(0) != mul.input(1)) return NoMatch();
  if (!isFloat(mul.output()->type().dtype)) return Refusal{"not-float", "Square takes only floats"};
  Patch patch;
  patch.replace(mul.output(), patch.add("Square", {mul.input(0)}, {}, mul.name()));
  return patch;
}

}  // namespace

int main(int argc, char** argv) {
  Registry registry;
  registry.ops.add({.name = "Square",
                    .domain = "com.example",
                    .operands = {{.name = "x"}},
                    .traits = OpDef::Elementwise,
                    .infer = inferSquare,
                    .run = runSquare,
                    .expand = expandSquare});
  registry.passes.add({.name = "square",
                       .summary = "Make x * x a Square",
                       .rules = {{.name = "mul", .roots = {"Mul"}, .rewrite = mulToSquare}}});
  return optMain(argc, argv, registry);
}
