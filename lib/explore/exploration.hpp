// Runs the variants of a question, apart from those that a store has or that cannot win.
#pragma once

#include "explore/comparison.hpp"
#include "pipeline/store.hpp"

namespace ceras::explore {

class Exploration {
 public:
  /// Estimates each variant, and takes the results that are in the store at `folder`.
  Exploration(Question question, const std::string& folder, const Registry& registry,
              Progress progress);

  /// Sees each result as it is made, and may take it.
  using Observer = std::function<void(size_t row, Optimized& done)>;
  /// Runs the pending variants, the fastest first. `onChange` follows each.
  void run(const Observer& observer, const std::function<void()>& onChange);

  /// A row's link is the name of its page in the store.
  const Comparison& comparison() const { return comparison_; }
  const Variant& variant(size_t row) const { return variants_[row]; }
  std::string modelPath(size_t row) const { return store_.modelPath(plans_[row].key); }

 private:
  struct Plan {
    Job job;
    std::string key;
    std::string weights;
  };

  void plan(size_t index, FileHashes& hashes);
  void take(size_t row, const Json& report);
  std::optional<Optimized> attempt(size_t row, const Optimized* twin, const Progress& progress);

  Question question_;
  std::string folder_;
  Store store_;
  const Registry& registry_;
  Progress progress_;
  std::vector<Variant> variants_;
  std::vector<Plan> plans_;
  Comparison comparison_;
};

}  // namespace ceras::explore
