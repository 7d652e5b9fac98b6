// What a model costs as its channels go, and which of them can go next.
#pragma once

#include "analysis/channel_ties.hpp"

namespace ceras::pruning {

class Ledger {
 public:
  /// `prices` has what each layer costs with all its channels. A layer is charged for whole
  /// `multiple`s of them.
  Ledger(const Graph& graph, const analysis::ChannelTies& ties,
         const std::function<double(const GraphNode&)>& prices, int64_t multiple);

  double total() const { return total_; }
  const std::vector<bool>& gone() const { return gone_; }
  /// The ties that can go and have not, by the tensors that they are in.
  const std::vector<Ints>& families() const { return families_; }

  /// For ties of one family. Nothing if a tensor would be left with too few channels.
  std::optional<double> savingOf(size_t family, int64_t count) const;
  void remove(size_t family, const Ints& ties);

 private:
  struct Tally {
    int64_t all;
    int64_t left;
  };
  /// A price that is in proportion to the channels of one tensor, or of two.
  struct Charge {
    double price;
    std::vector<size_t> tensors;
  };
  /// How many channels each tie of a family has in each tensor.
  using Shares = std::map<size_t, int64_t>;

  double priceOf(const Charge& charge, const Shares& shares, int64_t count) const;

  int64_t multiple_;
  std::vector<Tally> tallies_;
  std::vector<Charge> charges_;
  std::vector<Ints> families_;
  std::vector<Shares> shares_;
  /// For each family, the charges that depend on it.
  std::vector<std::vector<size_t>> affected_;
  std::vector<bool> gone_;
  double total_ = 0;
};

}  // namespace ceras::pruning
