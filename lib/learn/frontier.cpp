#include "learn/frontier.hpp"

#include <algorithm>

#include "runtime/runner.hpp"
#include "support/parallel.hpp"

namespace ceras::learn {

Frontier::Frontier(const Model& model, const std::vector<Tensors>& batches, const Values& demands,
                   int threads)
    : model_(model), threads_(threads), batches_(batches.size()) {
  for (const Value* demand : demands) ++waiting_[demand];
  for (const GraphNode* node : executionOrder(demands, {})) {
    for (const Value* read : node->reads()) {
      if (read && !(read->constant() && !read->producer())) ++waiting_[read];
    }
  }
  const auto& inputs = model.graph.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!waiting_.contains(inputs[i]) || !batches[0][i]) continue;
    for (const Tensors& batch : batches) held_[inputs[i]].push_back(batch[i]);
  }
}

const Tensors& Frontier::reach(const Value* value) {
  if (held_.contains(value)) return held_[value];
  Bindings known;
  for (const auto& entry : held_) known[entry.first] = {};
  const std::vector<const GraphNode*> nodes = executionOrder({&value, 1}, known);
  Values inputs;
  for (const GraphNode* node : nodes) {
    for (const Value* read : node->reads()) {
      if (waiting_.contains(read)) --waiting_[read];
      if (held_.contains(read) && std::count(inputs.begin(), inputs.end(), read) == 0)
        inputs.push_back(read);
    }
  }
  Values outputs;
  for (const GraphNode* node : nodes) {
    std::copy_if(node->outputs().begin(), node->outputs().end(), std::back_inserter(outputs),
                 [&](const Value* result) { return waiting_[result] > 0; });
  }
  for (const Value* output : outputs) held_[output].resize(batches_);
  const auto operandsOf = [&](size_t batch) {
    Tensors operands;
    for (const Value* input : inputs) operands.push_back(held_.at(input)[batch]);
    return operands;
  };
  Runner runner(partOf(model_, inputs, outputs), operandsOf(0), threads_);
  parallelFor(batches_, threads_, [&](size_t batch, int) {
    Tensors results = runner.run(operandsOf(batch));
    for (size_t i = 0; i < outputs.size(); ++i) held_.at(outputs[i])[batch] = std::move(results[i]);
    for (const Value* input : inputs) {
      if (waiting_.at(input) == 0) held_.at(input)[batch] = {};
    }
  });
  std::erase_if(held_, [&](const auto& entry) { return waiting_[entry.first] == 0; });
  return held_[value];
}

void Frontier::release(const Value* value) {
  if (--waiting_[value] == 0) held_.erase(value);
}

void Frontier::addSizes(std::map<const void*, size_t>& sizes) const {
  for (const auto& entry : held_)
    sizes[entry.second[0].bytes().data()] = entry.second[0].bytes().size();
}

}  // namespace ceras::learn
