// Moving scales. A positive factor on a channel passes through ReLU, pools, Resize, Concat, Add and
// the like, so the layers that write the channel can take it on if all that read it take it off.
#pragma once

#include <unordered_map>

#include "analysis/channels.hpp"
#include "analysis/curves.hpp"
#include "rewrite/rewriter.hpp"

namespace ceras::analysis {

/// A Mul or Div by one positive constant for each channel.
struct Scaler {
  static std::optional<Scaler> of(const Node& node);

  /// Of the operand that is scaled.
  size_t index;
  std::vector<double> factors;
};

/// Sorts channels into classes that have to share a factor.
class ChannelGroups {
 public:
  /// Covers all that the `seeds` are tied to. A factor is taken to pass through the `curves` too,
  /// which must be closed.
  explicit ChannelGroups(const Values& seeds, const std::vector<Curve>& curves = {},
                         Carrier side = Carrier::Signal);

  size_t size() const { return pinned_.size(); }
  const Values& values() const { return values_; }
  /// The class of each channel; empty for a value that is not covered.
  std::span<const size_t> of(const Value* value) const;
  /// Whether something reads or writes it that cannot take a factor on or off.
  bool isPinned(size_t index) const { return pinned_[index]; }
  /// Whether it is covered, and none of its channels is pinned.
  bool isFree(const Value* value) const;

  /// Multiplies each class by its factor, by changing the constants of the layers around it. Those
  /// are credited to `pass`. Returns false, and changes nothing, if one would leave its range.
  bool multiply(Graph& graph, const std::vector<double>& factors, const std::string& pass,
                Lineage* lineage) const;
  /// The same as an edit of its own, in which each layer but those of the curves is checked.
  bool rescale(Rewriter& rewriter, const Graph& graph, const std::vector<double>& factors,
               const Edit& edit) const;

 private:
  class Flood;

  /// Shows each layer that multiply() touches, between the factors and their inverses.
  void prove(Graph& graph, const std::vector<double>& factors, const Edit::Prover& prover) const;
  /// For each channel; empty if all are 1.
  std::vector<double> factorsOf(const Value* value, const std::vector<double>& factors) const;
  /// The new constants of one of the `borders_`. Nothing if they would leave their range.
  std::optional<Tensors> constantsOf(const Node& layer, const std::vector<double>& factors) const;
  bool touches(const Node& layer, const std::vector<double>& factors) const;

  Values values_;
  /// Where each value's channels begin in `classes_`.
  std::unordered_map<const Value*, size_t> firsts_;
  std::vector<size_t> classes_;
  std::vector<bool> pinned_;
  /// The layers whose constants take factors on and off.
  std::vector<const Node*> borders_;
  /// The layers that factors pass through.
  std::vector<const Node*> carriers_;
};

}  // namespace ceras::analysis
