#include "runtime/runner.hpp"

#include "eval/evaluator.hpp"

namespace ceras {
namespace {

std::vector<Ints> shapesOf(const Tensors& tensors) {
  std::vector<Ints> shapes;
  for (const Tensor& x : tensors) shapes.push_back(x.shape());
  return shapes;
}

}  // namespace

Model partOf(const Model& model, const Values& inputs, const Values& outputs) {
  Bindings known;
  for (const Value* input : inputs) known[input] = {};
  return model.withGraph(Graph::of(schedule(outputs, known), inputs, outputs));
}

Model partOf(const Model& model, const Values& outputs) {
  const auto& inputs = model.graph.inputs();
  Model part = partOf(model, {inputs.begin(), inputs.end()}, outputs);
  for (size_t i = 0; i < inputs.size(); ++i) part.graph.inputs()[i]->fallback = inputs[i]->fallback;
  return part;
}

Tensors copiesOf(Tensors tensors) {
  for (Tensor& x : tensors) x = Tensor::copyOf(x.dtype(), x.shape(), x.bytes());
  return tensors;
}

Runner::Runner(Model model, const Tensors& example, int threads)
    : model_(std::move(model)), shapes_(shapesOf(example)), sessions_(threads) {
  try {
    plan_ = makePlan(model_.clone(), typesOf(example));
  } catch (const DynamicShape&) {
    plan_.reset();
  }
}

Tensors Runner::run(const Tensors& inputs, int thread) {
  Sessions& own = sessions_.at(thread);
  if (!plan_ || shapesOf(inputs) != shapes_) {
    if (!own.interpreted) own.interpreted = interpretedSession(model_.clone(), {});
    return own.interpreted->run(inputs, {});
  }
  if (!own.planned) own.planned = cpuSession(*plan_, 1);
  return copiesOf(own.planned->run(inputs, {}));
}

}  // namespace ceras
