// The comparison behind --verify, on results that are not finite.
#include "verify/compare.hpp"

#include <limits>

#include "fixtures.hpp"

namespace ceras::test {
namespace {

TEST_CASE("a NaN or an infinity agrees only with its like") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::array values{2.0F, kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN()};
  // The results for two inputs, of which the second ends in `last`.
  const auto resultsWith = [](float last) {
    std::vector<Tensor> results;
    for (const std::array<float, 3> row : {std::array{1.0F, 5.0F, 3.0F}, {4.0F, 0.0F, last}})
      results.push_back(Tensor::copyOf(DType::Float32, {3}, std::as_bytes(std::span(row))));
    return results;
  };
  for (const float& got : values) {
    for (const float& want : values) {
      CAPTURE(got, want);
      const Discrepancy found = compareResults(resultsWith(got), resultsWith(want),
                                               Tolerance::forRewrite(DType::Float32));
      CHECK(found.withinTolerance == (&got == &want));
      CHECK(found.mismatch.empty() == (&got == &want));
    }
  }
}

}  // namespace
}  // namespace ceras::test
