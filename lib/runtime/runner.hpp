// Runs a model, or a part of one, on many inputs and on several threads.
#pragma once

#include <condition_variable>
#include <mutex>

#include "runtime/session.hpp"

namespace ceras {

/// The part of `model` that computes `outputs` from `inputs`.
Model partOf(const Model& model, const Values& inputs, const Values& outputs);
/// The same from the model's own inputs.
Model partOf(const Model& model, const Values& outputs);

/// The model for inputs of just these sizes. A null one keeps its fallback's.
Model withInputsLike(Model model, const Tensors& example);

/// Tensors that share no bytes with these.
Tensors copiesOf(Tensors tensors);

/// Any thread may run it. Each inference takes a session, and all sessions share one plan, so a
/// result does not depend on the thread or on their number. Where sessions are large, there are
/// fewer of them than threads, and each works on several. So memory does not grow with the threads.
class Runner {
 public:
  /// It plans for inputs like `example`. Throws Unsupported for a layer with no kernel.
  Runner(Model model, const Tensors& example, int threads);

  /// The outputs are the caller's to keep.
  Tensors run(const Tensors& inputs);
  /// The outputs last as long as the call of `use`, which may work on threadsOfARun() threads.
  void run(const Tensors& inputs, const std::function<void(const Tensors&)>& use);
  int threadsOfARun() const { return threadsOfARun_; }

 private:
  struct Sessions {
    std::unique_ptr<Session> planned;
    /// For inputs of other sizes, or if there is no plan.
    std::unique_ptr<Session> interpreted;
  };
  class Loan;

  Model model_;
  std::vector<Ints> shapes_;
  std::optional<plan::Plan> plan_;
  int threadsOfARun_ = 1;
  std::vector<Sessions> idle_;
  std::mutex mutex_;
  std::condition_variable returned_;
};

}  // namespace ceras
