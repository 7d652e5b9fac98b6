#include "runtime/runner.hpp"

#include "eval/evaluator.hpp"
#include "plan/arena.hpp"
#include "support/checked.hpp"

namespace ceras {
namespace {

std::vector<Ints> shapesOf(const Tensors& tensors) {
  std::vector<Ints> shapes;
  for (const Tensor& x : tensors) shapes.push_back(x.shape());
  return shapes;
}

/// How many sessions of a plan there may be. A part of a model that shows every layer has very
/// large outputs, and whatever looks at them needs as much again.
int64_t mostSessions(const plan::Plan& plan) {
  constexpr int64_t kBytesOfActivations = int64_t{256} << 20U;
  constexpr int64_t kBytesOfOutputs = int64_t{16} << 20U;
  int64_t outputs = 1;
  for (const plan::Port& port : plan.outputs) outputs += port.array.buffer->bytes();
  return 1 +
         std::min(kBytesOfActivations / (plan::Arena(plan).bytes + 1), kBytesOfOutputs / outputs);
}

}  // namespace

Model partOf(const Model& model, const Values& inputs, const Values& outputs) {
  Bindings known;
  for (const Value* input : inputs) known[input] = {};
  return model.withGraph(Graph::of(executionOrder(outputs, known), inputs, outputs));
}

Model partOf(const Model& model, const Values& outputs) {
  const auto& inputs = model.graph.inputs();
  Model part = partOf(model, {inputs.begin(), inputs.end()}, outputs);
  for (size_t i = 0; i < inputs.size(); ++i) part.graph.inputs()[i]->fallback = inputs[i]->fallback;
  return part;
}

Model withInputsLike(Model model, const Tensors& example) {
  for (size_t i = 0; i < example.size(); ++i) {
    GraphValue& input = *model.graph.inputs()[i];
    input.declared = std::make_shared<const Declaration>(
        Declaration{(example[i] ? example[i] : input.fallback).type()});
  }
  inferTypes(model.graph);
  return model;
}

Tensors copiesOf(Tensors tensors) {
  for (Tensor& x : tensors) x = Tensor::copyOf(x.dtype(), x.shape(), x.bytes());
  return tensors;
}

/// Waits until some sessions are idle, and has them while it lives.
class Runner::Loan {
 public:
  explicit Loan(Runner& runner) : runner_(runner) {
    std::unique_lock lock(runner.mutex_);
    runner.returned_.wait(lock, [&] { return !runner.idle_.empty(); });
    sessions = std::move(runner.idle_.back());
    runner.idle_.pop_back();
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    const std::lock_guard lock(runner_.mutex_);
    runner_.idle_.push_back(std::move(sessions));
    runner_.returned_.notify_one();
  }

  Sessions sessions;

 private:
  Runner& runner_;
};

Runner::Runner(Model model, const Tensors& example, int threads)
    : model_(std::move(model)), shapes_(shapesOf(example)) {
  try {
    plan_ = makePlan(model_.clone(), typesOf(example));
    if (threads > 1) threadsOfARun_ = static_cast<int>(ceilDiv(threads, mostSessions(*plan_)));
    idle_.resize(threads / threadsOfARun_);
  } catch (const DynamicShape&) {
    constexpr int kMostOfUnknownSize = 4;
    idle_.resize(std::min(threads, kMostOfUnknownSize));
  }
}

void Runner::run(const Tensors& inputs, const std::function<void(const Tensors&)>& use) {
  Loan loan(*this);
  const bool planned = plan_ && shapesOf(inputs) == shapes_;
  std::unique_ptr<Session>& session = planned ? loan.sessions.planned : loan.sessions.interpreted;
  if (!session)
    session = planned ? cpuSession(*plan_, threadsOfARun_) : interpretedSession(model_.clone(), {});
  use(session->run(inputs, {}));
}

Tensors Runner::run(const Tensors& inputs) {
  Tensors copies;
  run(inputs, [&](const Tensors& outputs) { copies = copiesOf(outputs); });
  return copies;
}

}  // namespace ceras
