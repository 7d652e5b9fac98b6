// Runs a model, or a part of one, on many inputs and on several threads.
#pragma once

#include "runtime/session.hpp"

namespace ceras {

/// The part of `model` that computes `outputs` from `inputs`.
Model partOf(const Model& model, const Values& inputs, const Values& outputs);
/// The same from the model's own inputs.
Model partOf(const Model& model, const Values& outputs);

/// Tensors that share no bytes with these.
Tensors copiesOf(Tensors tensors);

/// Each thread has a session of its own, and all share one plan. So a result does not depend on
/// the thread, or on their number.
class Runner {
 public:
  /// It plans for inputs like `example`. Throws Unsupported for a layer with no kernel.
  Runner(Model model, const Tensors& example, int threads);

  /// The outputs are the caller's to keep.
  Tensors run(const Tensors& inputs, int thread);

 private:
  struct Sessions {
    std::unique_ptr<Session> planned;
    /// For inputs of other sizes, or if there is no plan.
    std::unique_ptr<Session> interpreted;
  };

  Model model_;
  std::vector<Ints> shapes_;
  std::optional<plan::Plan> plan_;
  std::vector<Sessions> sessions_;
};

}  // namespace ceras
