#pragma once

#include "eval/evaluator.hpp"
#include "ir/model.hpp"

namespace ceras::learn {

/// A model that has run part of the way on many batches. Each layer runs once, and only when it has
/// to, so the weights of those ahead may still change.
class Frontier {
 public:
  /// `demands` lists the values that will be asked for, as often as they will be.
  Frontier(const Model& model, const std::vector<Tensors>& batches, const Values& demands,
           int threads);

  /// The value for each batch. It lasts until the next call.
  const Tensors& reach(const Value* value);
  /// Takes back one demand.
  void release(const Value* value);
  /// Of the tensors that it holds for the first batch, by their addresses.
  void addSizes(std::map<const void*, size_t>& sizes) const;

 private:
  const Model& model_;
  int threads_;
  size_t batches_;
  std::unordered_map<const Value*, Tensors> held_;
  /// Demands, and reads by layers that have yet to run.
  std::unordered_map<const Value*, size_t> waiting_;
};

}  // namespace ceras::learn
