#include "prune/ledger.hpp"

#include <algorithm>

#include "support/checked.hpp"

namespace ceras::pruning {

Ledger::Ledger(const Graph& graph, const analysis::ChannelTies& ties,
               const std::function<double(const GraphNode&)>& prices, int64_t multiple)
    : multiple_(multiple), gone_(ties.size()) {
  std::unordered_map<const Value*, size_t> tensors;
  std::vector<Shares> shares(ties.size());
  std::vector<std::vector<size_t>> chargesAt;
  for (const GraphNode& layer : graph.nodes()) {
    Charge charge{prices(layer)};
    for (const Value* y : layer.outputs()) {
      if (!ties.of(y)) continue;
      const Ints& own = ties.of(y)->ties;
      for (const int64_t tie : own) ++shares[tie][tallies_.size()];
      if (charge.tensors.empty()) charge.tensors.push_back(tallies_.size());
      tensors[y] = tallies_.size();
      tallies_.push_back({std::ssize(own), std::ssize(own)});
    }
    if (!charge.tensors.empty() && analysis::Filters::canDescribe(layer) && ties.isReader(layer))
      charge.tensors.push_back(tensors.at(layer.input(0)));
    total_ += charge.price;
    chargesAt.resize(tallies_.size());
    for (const size_t tensor : charge.tensors) chargesAt[tensor].push_back(charges_.size());
    charges_.push_back(std::move(charge));
  }
  std::map<Shares, size_t> known;
  for (int64_t tie = 0; tie < ties.size(); ++tie) {
    if (!ties.reasons[tie].empty()) continue;
    const auto [family, isNew] = known.emplace(shares[tie], families_.size());
    if (isNew) {
      std::set<size_t> charges;
      for (const auto& entry : shares[tie])
        charges.insert(chargesAt[entry.first].begin(), chargesAt[entry.first].end());
      affected_.emplace_back(charges.begin(), charges.end());
      shares_.push_back(std::move(shares[tie]));
      families_.emplace_back();
    }
    families_[family->second].push_back(tie);
  }
}

double Ledger::priceOf(const Charge& charge, const Shares& shares, int64_t count) const {
  double price = charge.price;
  for (const size_t tensor : charge.tensors) {
    const Tally& tally = tallies_[tensor];
    const int64_t left = tally.left - (shares.contains(tensor) ? count * shares.at(tensor) : 0);
    price *= static_cast<double>(ceilDiv(left, multiple_)) /
             static_cast<double>(ceilDiv(tally.all, multiple_));
  }
  return price;
}

std::optional<double> Ledger::savingOf(size_t family, int64_t count) const {
  // The costs are those of small errors, and say nothing of a layer that has all but vanished.
  constexpr int64_t kLeastShare = 16;
  const Shares& shares = shares_[family];
  for (const auto& [tensor, each] : shares) {
    if (tallies_[tensor].left - count * each < ceilDiv(tallies_[tensor].all, kLeastShare))
      return std::nullopt;
  }
  double saving = 0;
  for (const size_t index : affected_[family])
    saving += priceOf(charges_[index], shares, 0) - priceOf(charges_[index], shares, count);
  return saving;
}

void Ledger::remove(size_t family, const Ints& ties) {
  total_ -= savingOf(family, std::ssize(ties)).value();
  for (const auto& [tensor, each] : shares_[family])
    tallies_[tensor].left -= std::ssize(ties) * each;
  for (const int64_t tie : ties) gone_[tie] = true;
  std::erase_if(families_[family], [&](int64_t tie) { return gone_[tie]; });
}

}  // namespace ceras::pruning
