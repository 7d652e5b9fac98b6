// A Conv that a rule takes apart.
#pragma once

#include "fit/rules.hpp"
#include "ops/window.hpp"

namespace ceras::fit {

struct ConvLayer : analysis::LinearLayer {
  /// Nothing unless it is a Conv of floats with constant weights.
  static std::optional<ConvLayer> of(const Node& node, bool sketch);

  /// The name of one of the layers that replace `layer`. The first keeps that of the original.
  static std::string nameOf(const Node& layer, int64_t part);
  /// Adds a Conv like this one. It has the part `biased` of the bias, or none.
  Patch::Ref add(Patch& patch, Patch::Ref x, const Tensor& scatteredWeight,
                 const std::optional<Span>& biased, const ops::Window& newWindow, int64_t newGroups,
                 int64_t part = 0) const;
  /// Adds the activation that is the Conv's only reader, if there is one, so that it stays in the
  /// Conv's chain. The patch then has to replace activated().
  Patch::Ref activate(Patch& patch, Patch::Ref y, int64_t part = 0) const;
  const Value* activated() const { return (activation ? activation : node)->output(); }
  Patch::Ref slice(Patch& patch, Patch::Ref x, Ints axes, Ints starts, Ints ends,
                   Ints steps = {}) const;
  /// The layer as the sum of these, which it builds one by one.
  Patch sum(int64_t count, const std::function<Patch::Ref(Patch&, int64_t)>& term) const;

  const Node* activation;
  ops::Window window;
  Tensor weights;
  int64_t outputs;
  /// Of one group.
  int64_t inputs;
  int64_t taps;
  bool sketch;
};

/// No rule makes a weight with more elements.
inline constexpr int64_t kLargestWeight = int64_t{1} << 26U;

/// A rule's code from a function of the ConvLayer.
RuleCode onConv(std::function<Rewrite(const ConvLayer&)> rewrite);

}  // namespace ceras::fit
