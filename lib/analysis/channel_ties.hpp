// Which channels of a model can only be removed together, and how to remove them. It all follows
// from the operators' facts.
#pragma once

#include <map>
#include <unordered_map>

#include "analysis/filters.hpp"
#include "rewrite/lineage.hpp"

namespace ceras::analysis {

/// A tie is a set of channels, all over the graph, that go or stay together. They are numbered from
/// 0.
struct ChannelTies {
  struct Channels {
    int64_t axis;
    /// For each index along it.
    Ints ties;
  };

  explicit ChannelTies(const Model& model);

  int64_t size() const { return std::ssize(reasons); }
  /// Null for a value whose channels no weights have made.
  const Channels* of(const Value* value) const;
  /// Whether the layer's weights can do without the channels that it reads, and can stand in for
  /// them. A depthwise layer only passes its channels on.
  bool isReader(const Node& layer) const;

  std::unordered_map<const Value*, Channels> values;
  /// For each tie: why it has to stay; empty if it can go.
  std::vector<std::string> reasons;
  /// The layers with weights whose channels are known, in the graph's order.
  std::vector<const GraphNode*> layers;
};

/// Removes the ties that are `gone`. A layer that is among `filters` gets those in place of its own
/// weights, less the channels. `lineage` may be null.
void removeChannels(Model& model, const ChannelTies& ties, const std::vector<bool>& gone,
                    const std::map<const Node*, Filters>& filters, Lineage* lineage,
                    const std::string& pass);

}  // namespace ceras::analysis
