// What --verify forgives a selection by score, and what it does not.
#include "verify/selections.hpp"

#include "fixtures.hpp"

namespace ceras::test {
namespace {

/// The position of the largest of x * gain, plus `offset`.
Model ranking(const std::string& gain, int offset = 0, int largest = 1) {
  return modelOf(fmt::format(R"(
    "inputs": [{{"name": "x", "shape": [2]}}], "outputs": ["y"],
    "layers": [
      {{"name": "scores", "type": "Mul", "inputs": ["x", "gain"]}},
      {{"name": "top", "type": "TopK", "inputs": ["scores", "k"], "outputs": ["best", "at"], "attrs": {{"largest": {}}}}},
      {{"name": "y", "type": "Add", "inputs": ["at", "offset"]}}],
    "tensors": {{"gain": {{"shape": [2], "data": [1, {}]}},
                "k": {{"dtype": "int64", "shape": [1], "data": [1]}},
                "offset": {{"dtype": "int64", "shape": [1], "data": [{}]}}}})",
                             largest, gain, offset));
}

/// The result for a tie, which the source gives to position 0. Absent if it is not forgiven.
std::optional<int64_t> resultOf(const Model& changed) {
  const std::vector<Sample> samples{{Tensor::of<float>({2}, {1, 1})},
                                    {Tensor::of<float>({2}, {3, -2})}};
  const auto run = runSelectingAlike(ranking("1").graph, changed.graph, samples,
                                     Tolerance::forModel(DType::Float32));
  return run ? std::optional(run->outputs[0].at(0).values<int64_t>()[0]) : std::nullopt;
}

TEST_CASE("a selection is held only while its operands and attributes agree") {
  CHECK(resultOf(ranking("1.000001")) == 0);
  CHECK(resultOf(ranking("1.000001", 5)) == 5);
  CHECK_FALSE(resultOf(ranking("1.1")));
  CHECK_FALSE(resultOf(ranking("1", 0, 0)));
}

}  // namespace
}  // namespace ceras::test
