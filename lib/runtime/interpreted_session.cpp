#include "eval/evaluator.hpp"
#include "ops/bind.hpp"
#include "rewrite/activations.hpp"
#include "runtime/session.hpp"
#include "support/stopwatch.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

class InterpretedSession : public Session {
 public:
  InterpretedSession(Model model, const PlanOptions& options) : model_(std::move(model)) {
    joinActivations(model_);
    for (const GraphNode* node : executionOrder(model_.graph.outputs(), {})) {
      const auto assigned = options.assignments.find(node->name());
      indices_[node] = layers_.size();
      layers_.push_back({node->name(), layerType(*node), macsOf(*node).value_or(0),
                         assigned == options.assignments.end() ? "" : assigned->second.unit});
    }
  }

  std::string device() const override {
    return "CPU, 1 thread and no plan, since the work depends on values";
  }
  const std::vector<plan::Layer>& layers() const override { return layers_; }
  int64_t activationBytes() const override { return 0; }

  Tensors run(const Tensors& inputs, const Probe& probe) override {
    Bindings bindings;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) bindings[model_.graph.inputs()[i]] = inputs[i];
    }
    Stopwatch watch;
    const auto observe = [&](const Value& value, const Tensor& y) {
      const size_t layer = indices_.at(value.producer());
      if (probe.timed) probe.timed(layer, watch.lap());
      if (probe.computed && !isComputable(&value)) probe.computed(layer, value.name(), y);
      watch.lap();
    };
    const Evaluation evaluation =
        evaluate(model_.graph.outputs(), std::move(bindings), {.observe = observe});
    if (!evaluation.gaps.empty()) fail("{}", evaluation.gaps[0].message);
    return evaluation.results;
  }

 private:
  Model model_;
  std::vector<plan::Layer> layers_;
  std::unordered_map<const Node*, size_t> indices_;
};

}  // namespace

std::unique_ptr<Session> interpretedSession(Model model, const PlanOptions& options) {
  return std::make_unique<InterpretedSession>(std::move(model), options);
}

}  // namespace ceras
