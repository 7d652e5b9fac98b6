#include "analysis/linear.hpp"

#include "eval/evaluator.hpp"
#include "ops/common.hpp"
#include "ops/integer.hpp"

namespace ceras::analysis {

std::optional<LinearLayer> LinearLayer::of(const Node* node) {
  const std::optional<LinearForm> form = node ? ops::linearFormOf(*node) : std::nullopt;
  return form ? std::optional(LinearLayer{*form, node}) : std::nullopt;
}

std::optional<LinearLayer> LinearLayer::ofFloats(const Node* node) {
  return node && !ops::isIntegerLayer(*node) ? of(node) : std::nullopt;
}

bool LinearLayer::isConstant() const {
  return isComputable(weight()) && (!bias() || isComputable(bias()));
}

Tensor LinearLayer::weightByOutput() const {
  Tensor own = constantOf(weight());
  if (kind == ConvTranspose) return transposedWithinGroups(own, groups);
  return weightIsByOutput ? own : ops::transposed(own, {1, 0});
}

std::vector<double> LinearLayer::biasValues(int64_t outputs) const {
  if (!bias() || beta == 0) return std::vector<double>(outputs);
  const Tensor own = constantOf(bias());
  const int64_t rows = own.rank() == 2 ? own.shape()[0] : 1;
  std::vector<double> values =
      ops::broadcastTo(own.reshaped({rows, own.size() / std::max<int64_t>(rows, 1)}),
                       {rows, outputs})
          .values<double>();
  for (double& value : values) value *= beta;
  return values;
}

Tensor transposedWithinGroups(const Tensor& weight, int64_t groups) {
  Ints shape = weight.shape();
  const Tensor grouped = weight.reshaped(
      {groups, shape[0] / groups, shape[1], ops::productOf(shape, 2, weight.rank())});
  shape[0] = std::exchange(shape[1], shape[0] / groups) * groups;
  return ops::transposed(grouped, {0, 2, 1, 3}).reshaped(shape);
}

}  // namespace ceras::analysis
