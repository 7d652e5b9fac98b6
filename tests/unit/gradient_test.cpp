// Backpropagation, against differences of the model's own results.
#include "learn/gradient.hpp"

#include <numeric>

#include "eval/evaluator.hpp"
#include "fixtures.hpp"

namespace ceras::test {
namespace {

/// The slope of `y` . `probe` along one direction: by the gradient, and by a difference.
std::pair<double, double> slopesOf(const std::string& layers) {
  const Ints shape{1, 4, 7, 6};
  Model model = modelOf(fmt::format(
      R"("inputs": [{{"name": "x", "shape": [1, 4, 7, 6]}}], "outputs": ["y"], "layers": [{}],
         "tensors": {{"w": {}, "halves": {}, "dense": {}}})",
      layers, randomTensor({4, 4, 3, 2}, 1), randomTensor({4, 2, 3, 3}, 2),
      randomTensor({5, 168}, 3)));
  const Value* x = model.graph.inputs()[0];
  const Value* y = model.graph.outputs()[0];
  const Tensor probe = Random(4).tensor(DType::Float32, y->type().dims(), 1, 0);
  const std::vector<const GraphNode*> nodes = learn::lastFirst(model.graph);
  learn::Backpropagation back(model);
  back.feed(y, model.graph.addWeight("probe", probe));
  for (const GraphNode* node : nodes) back.through(*node);

  const auto point = Random(5).tensor(DType::Float32, shape, 1, 0).values<float>();
  const Tensor direction = Random(6).tensor(DType::Float32, shape, 1, 0);
  const auto along = [&](const Value* value, const Tensor& other, float step) {
    std::vector<float> moved = direction.values<float>();
    for (size_t i = 0; i < moved.size(); ++i) moved[i] = point[i] + step * moved[i];
    const auto numbers =
        evaluate({&value, 1}, {{x, Tensor::of(shape, moved)}}).results[0].values<double>();
    return std::inner_product(numbers.begin(), numbers.end(), other.data<float>(), 0.0);
  };
  constexpr float kStep = 1e-3F;
  return {along(back.of(x), direction, 0),
          (along(y, probe, kStep) - along(y, probe, -kStep)) / (2 * kStep)};
}

TEST_CASE("a gradient is the slope of the results") {
  const std::string layers =
      GENERATE(R"({"name": "y", "type": "Conv2D", "inputs": ["x", "w"],
          "attrs": {"pads": [1, 0, 2, 1]}})",
               R"({"name": "y", "type": "Conv2D", "inputs": ["x", "w"],
          "attrs": {"pads": [3, 0, 0, 4]}})",
               R"({"name": "y", "type": "Conv2D", "inputs": ["x", "w"],
          "attrs": {"strides": [3, 2]}})",
               R"({"name": "y", "type": "Conv2D", "inputs": ["x", "halves"],
          "attrs": {"group": 2, "dilations": [2, 1], "pads": [1, 1, 1, 1]}})",
               R"({"name": "y", "type": "ConvTranspose", "inputs": ["x", "w"],
          "attrs": {"strides": [2, 1]}})",
               R"({"name": "f", "type": "Flatten", "inputs": ["x"]},
         {"name": "y", "type": "Dense", "inputs": ["f", "dense"]})",
               R"({"name": "y", "type": "MaxPool", "inputs": ["x"],
          "attrs": {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}})",
               R"({"name": "y", "type": "AveragePool", "inputs": ["x"],
          "attrs": {"kernel_shape": [2, 3]}})",
               R"({"name": "m", "type": "GlobalAveragePool", "inputs": ["x"]},
         {"name": "s", "type": "Sigmoid", "inputs": ["m"]},
         {"name": "y", "type": "Mul", "inputs": ["x", "s"]})",
               R"({"name": "m", "type": "GlobalMaxPool", "inputs": ["x"]},
         {"name": "r", "type": "Relu", "inputs": ["x"]},
         {"name": "y", "type": "Sub", "inputs": ["r", "m"]})",
               R"({"name": "t", "type": "Transpose", "inputs": ["x"],
          "attrs": {"perm": [0, 1, 3, 2]}},
         {"name": "h", "type": "Tanh", "inputs": ["t"]},
         {"name": "y", "type": "Concat", "inputs": ["t", "h", "t"],
          "attrs": {"axis": 1}})");
  CAPTURE(layers);
  const auto [gradient, difference] = slopesOf(layers);
  CHECK(std::abs(difference) > 0.5);
  CHECK(std::abs(gradient - difference) < 0.02 + 0.01 * std::abs(difference));
}

}  // namespace
}  // namespace ceras::test
