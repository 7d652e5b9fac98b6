// Least squares, against targets that plain loops compute from known weights.
#include <numeric>

#include "fixtures.hpp"
#include "learn/least_squares.hpp"
#include "learn/moments.hpp"

namespace ceras::test {
namespace {

constexpr int64_t kInputs = 6;
constexpr int64_t kOutputs = 3;
constexpr int64_t kExamples = 200;

struct Problem {
  /// Each input has a mean and a spread of its own.
  learn::Examples examples(uint64_t seed) const {
    std::vector<float> x =
        Random(seed).tensor(DType::Float32, {kExamples, kInputs}, 1, 0).values<float>();
    std::vector<float> y;
    for (int64_t row = 0; row < kExamples; ++row) {
      const std::span own(&x[row * kInputs], kInputs);
      for (int i = 0; i < kInputs; ++i)
        own[i] = own[i] * (1 + 0.2F * static_cast<float>(i)) + 0.1F * static_cast<float>(i);
      for (int64_t out = 0; out < kOutputs; ++out)
        y.push_back(std::inner_product(own.begin(), own.end(), &weights[out * kInputs], bias[out]));
    }
    return {{Tensor::of({kExamples, kInputs}, x)}, {Tensor::of({kExamples, kOutputs}, y)}};
  }
  const Node& layer() const { return model.graph.nodes().front(); }

  std::vector<float> weights =
      Random(9).tensor(DType::Float32, {kOutputs * kInputs}, 1, 0).values<float>();
  std::vector<float> bias{0.5, -1, 2};
  Model model = modelOf(fmt::format(
      R"("inputs": [{{"name": "x", "shape": [{}, {}]}}], "outputs": ["y"],
         "layers": [{{"name": "y", "type": "Dense", "inputs": ["x", "w", "b"]}}],
         "tensors": {{"w": {}, "b": {}}})",
      kExamples, kInputs, randomTensor({kOutputs, kInputs}, 1), randomTensor({kOutputs}, 2)));
  analysis::Filters filters = analysis::Filters::of(layer());
};

TEST_CASE("moments are the sums over the examples, in real numbers") {
  const Problem problem;
  learn::Examples examples = problem.examples(1);
  const std::vector<double> x = examples.inputs[0].values<double>();
  learn::Windows windows(problem.layer(), problem.filters, examples, kExamples);
  const auto moments = learn::momentsOf(windows, problem.filters, kInputs, {});
  REQUIRE(moments.size() == 1);
  for (int64_t i = 0; i < kInputs; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      double sum = 0;
      for (int64_t row = 0; row < kExamples; ++row)
        sum += x[row * kInputs + i] * x[row * kInputs + j];
      CHECK(std::abs(moments[0].gram(i, j) - sum) < 1e-2);
    }
  }
}

TEST_CASE("a refit finds the weights that made the targets, on any number of threads") {
  const Problem problem;
  const auto refit = [&](int threads) {
    return learn::refit(problem.layer(), problem.filters, problem.examples(1), problem.examples(2),
                        learn::Effort::Thorough, {threads});
  };
  const learn::Fit fit = refit(1);
  CHECK(fit.changed);
  for (size_t i = 0; i < problem.weights.size(); ++i)
    CHECK(std::abs(fit.filters.rows[i] - problem.weights[i]) < 0.1);
  for (size_t i = 0; i < problem.bias.size(); ++i)
    CHECK(std::abs(fit.filters.bias[i] - problem.bias[i]) < 0.1);
  CHECK(refit(3).filters.rows == fit.filters.rows);
}

TEST_CASE("a refit is dropped if the validation samples are better off without it") {
  const Problem problem;
  Problem unchanged;
  unchanged.weights = problem.filters.rows;
  unchanged.bias.assign(problem.filters.bias.begin(), problem.filters.bias.end());
  const learn::Fit fit = learn::refit(problem.layer(), problem.filters, problem.examples(1),
                                      unchanged.examples(2), learn::Effort::Quick, {});
  for (size_t i = 0; i < problem.weights.size(); ++i)
    CHECK(std::abs(fit.filters.rows[i] - unchanged.weights[i]) < 1e-4);
}

}  // namespace
}  // namespace ceras::test
