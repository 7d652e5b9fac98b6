#include "quant/equalize.hpp"

#include <algorithm>

#include "analysis/scales.hpp"
#include "quant/balance.hpp"
#include "support/disjoint_sets.hpp"

namespace ceras::quant {
namespace {

using analysis::ChannelGroups;
using analysis::Filters;
using analysis::Scaler;

/// A ReLU6, or one with another ceiling, which passes a factor as long as that is not reached.
bool hasCeiling(const LayerGroup& group) {
  return group.function && group.function->kind == ops::Activation::Clip &&
         group.function->alpha == 0 && group.function->beta > 0;
}

/// A product of two tensors passes the factors of both, so each side has classes of its own.
using Sides = std::array<ChannelGroups, 2>;

/// A table that ends with a Mul by one number can take a factor, if it is the same for all.
Values gainsOf(const Survey& survey) {
  Values gains;
  for (const LayerGroup& group : survey.groups) {
    if (group.kind == LayerGroup::Table && Scaler::of(*group.layers.back()))
      gains.push_back(group.outputs[0]);
  }
  return gains;
}

class Equalizer {
 public:
  Equalizer(const Graph& graph, const Survey& survey, const Sides& sides,
            const Arithmetic& arithmetic, const Profiles& profiles)
      : sides_(sides),
        profiles_(profiles),
        ties_(sides[0].size() + sides[1].size()),
        balance_(ties_.size(), arithmetic) {
    const Values gains = gainsOf(survey);
    for (const Value* gain : gains) {
      for (const std::vector<size_t>& own : factorsOf(gain)) {
        for (const size_t index : own) ties_.join(index, own[0]);
      }
    }
    for (size_t side = 0; side < sides.size(); ++side) {
      for (size_t i = 0; i < sides[side].size(); ++i) {
        if (sides[side].isPinned(i)) balance_.fix(factorOf(side, i));
      }
    }
    const std::unordered_set<const Value*> isGain(gains.begin(), gains.end());
    for (const GraphNode& node : graph.nodes()) {
      const auto scaler = Scaler::of(node);
      if (scaler) fix(node.input(scaler->index));
      if (scaler && !isGain.contains(node.output())) fix(node.output());
    }
    for (const LayerGroup& group : survey.groups) add(group);
  }

  /// One for each class of each side.
  std::array<std::vector<double>, 2> factors() {
    const std::vector<double> settled = balance_.settle();
    std::array<std::vector<double>, 2> all;
    for (size_t side = 0; side < all.size(); ++side) {
      for (size_t i = 0; i < sides_[side].size(); ++i)
        all[side].push_back(settled[factorOf(side, i)]);
    }
    return all;
  }

 private:
  size_t factorOf(size_t side, size_t index) {
    return ties_.rootOf(side * sides_[0].size() + index);
  }

  Balance::Factors factorsOf(const Value* value) {
    Balance::Factors factors;
    for (size_t side = 0; side < sides_.size(); ++side) {
      std::vector<size_t> own;
      for (const size_t index : sides_[side].of(value)) own.push_back(factorOf(side, index));
      if (!own.empty()) factors.push_back(std::move(own));
    }
    return factors;
  }

  void fix(const Value* value) {
    for (const std::vector<size_t>& own : factorsOf(value)) {
      for (const size_t factor : own) balance_.fix(factor);
    }
  }

  void add(const LayerGroup& group) {
    const Value* y = group.outputs[0];
    const Profile& profile = profiles_.at(y);
    const Balance::Factors factors = factorsOf(y);
    if ((group.rounds() || group.inputs.size() > 1) && !factors.empty())
      balance_.addGrid(factors, profile);
    const std::span<const size_t> own = sides_[0].of(y);
    for (size_t c = 0; c < own.size() && hasCeiling(group); ++c) {
      const double room = group.function->beta / std::max(profile[c].high, 0.0);
      room > 1 ? balance_.limit(factorOf(0, own[c]), room) : balance_.fix(factorOf(0, own[c]));
    }
    if (group.kind != LayerGroup::Product) return;
    const Value* x = group.inputs[0];
    const Filters filters = Filters::of(group.first());
    // The channels of a Dense with more axes are not what it sums over.
    if (filters.kind != LinearForm::Dense || x->type().rank() == 2)
      balance_.addWeights(filters, factorsOf(x), profiles_.at(x), factorsOf(group.first().output()),
                          profile);
  }

  const Sides& sides_;
  const Profiles& profiles_;
  DisjointSets ties_;
  Balance balance_;
};

}  // namespace

void equalizeChannels(Rewriter& rewriter, const Survey& survey, const Arithmetic& arithmetic,
                      Profiles& profiles, const std::string& pass) {
  const Graph& graph = rewriter.model().graph;
  Values seeds;
  std::vector<Curve> clips;
  for (const LayerGroup& group : survey.groups) {
    if (group.kind == LayerGroup::Product)
      seeds.insert(seeds.end(), {group.inputs[0], group.first().output()});
    if (hasCeiling(group) && survey.curves.at(group.outputs[0]).isClosed())
      clips.push_back(survey.curves.at(group.outputs[0]));
  }
  const ChannelGroups signals(seeds, clips);
  Values gates = gainsOf(survey);
  std::erase_if(gates, [&](const Value* gain) { return signals.isFree(gain); });
  const Sides sides{signals, ChannelGroups(gates, {}, analysis::Carrier::Gate)};
  const auto factors = Equalizer(graph, survey, sides, arithmetic, profiles).factors();
  for (size_t side = 0; side < sides.size(); ++side) {
    const ChannelGroups& classes = sides[side];
    const auto moves = [&](size_t index) { return factors[side][index] != 1; };
    const bool movesCeiling = std::ranges::any_of(clips, [&](const Curve& clip) {
      return std::ranges::any_of(classes.of(clip.input), moves);
    });
    if (classes.size() == 0 ||
        !classes.rescale(
            rewriter, graph, factors[side],
            {movesCeiling ? Effect::Approximation : Effect::Rounding, pass, "equalize"}))
      continue;
    for (auto& [value, profile] : profiles) {
      const std::span<const size_t> own = classes.of(value);
      for (size_t c = 0; c < own.size(); ++c) profile[c].scale(factors[side][own[c]]);
    }
  }
}

}  // namespace ceras::quant
