// Putting a layer's output channels into another order. It goes through all that works on each
// channel alike, up to the layers whose weights can take it on or off.
#pragma once

#include <map>
#include <set>

#include "rewrite/rewriter.hpp"

namespace ceras::analysis {

class ChannelOrder {
 public:
  /// In a value, each of the seed's channels is `repeat` channels, from `first` on.
  struct Place {
    int64_t first = 0;
    int64_t repeat = 1;

    bool operator<(const Place& other) const {
      return std::pair(first, repeat) < std::pair(other.first, other.repeat);
    }
    bool operator==(const Place&) const = default;
  };

  /// Nothing if a layer or an end of the graph needs the channels of `seed` as they are.
  static std::optional<ChannelOrder> of(const Model& model, const Value* seed);

  /// All that hold those channels.
  const Values& values() const { return values_; }
  const std::set<Place>& placesIn(const Value* value) const { return places_.at(value); }

  /// Channel i of the seed becomes what channel `order[i]` was. This gives the same for another
  /// value; it is empty for one that keeps its order.
  Ints orderOf(const Value* value, const Ints& order) const;
  /// An edit in which each layer is checked.
  void apply(Rewriter& rewriter, const Ints& order, const Edit& edit) const;

 private:
  ChannelOrder(const Model& model, int64_t count) : model_(&model), count_(count) {}

  bool reach(const Value* value, Place place);
  /// Takes the channels from `value` to the layer's other operands and results.
  bool cross(const Node& layer, const Value* value, Place place);
  bool treatsChannelsAlike(const Node& layer) const;
  /// The new weight and bias of a layer that has them; else nothing.
  Tensors constantsOf(const Node& layer, const Ints& order) const;
  Patch proofFor(const Node& layer, const Ints& order) const;

  const Model* model_;
  int64_t count_;
  Values values_;
  std::map<const Value*, std::set<Place>> places_;
  std::vector<std::pair<const Value*, Place>> pending_;
  std::vector<const Node*> layers_;
};

}  // namespace ceras::analysis
