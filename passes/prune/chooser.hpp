// Removes the channels that cost the outputs least for what they save.
#pragma once

#include "learn/calibration.hpp"
#include "learn/surgeon.hpp"
#include "prune/ledger.hpp"

namespace ceras::pruning {

class Trials;

class Chooser {
 public:
  /// Measures each layer that reads channels which could go. Those go in `multiple`s.
  Chooser(const Model& model, const analysis::ChannelTies& ties, Ledger& ledger, int64_t multiple,
          const learn::Calibration& calibration);

  /// Until the ledger's total is at most `goal`. Returns false if nothing more can go before that.
  bool cutTo(double goal);
  /// The readers' weights, in which the channels that are left stand in for the others.
  std::map<const Node*, analysis::Filters> filters() const;

 private:
  struct Move {
    size_t family;
    int64_t count;
    /// Its harm for each unit saved.
    double ratio;
  };

  void measure(const Model& model, const learn::Calibration& calibration);
  Ints tiesToTry(size_t family) const;
  void measureHarms(const Trials& trials);
  void updateCosts();
  /// The family's ties, the cheapest first.
  Ints ranked(size_t family) const;
  std::optional<Move> moveIn(size_t family, double excess) const;
  void remove(size_t family, const Ints& ties);

  const analysis::ChannelTies& ties_;
  Ledger& ledger_;
  int64_t multiple_;
  Workers workers_;
  std::vector<const Node*> readers_;
  std::vector<learn::Surgeon> surgeons_;
  /// For each tie: the errors that its readers would be left with.
  std::vector<double> costs_;
  /// For each family: what such an error does to the model's answers.
  std::vector<double> harms_;
};

}  // namespace ceras::pruning
