#include "runtime/planner.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "eval/evaluator.hpp"
#include "ops/bind.hpp"
#include "ops/common.hpp"
#include "rewrite/activations.hpp"
#include "runtime/circuit_recorder.hpp"

namespace ceras {
namespace {

using plan::Array;
using plan::Arrays;
using plan::Buffer;
using Chain = std::vector<const GraphNode*>;

/// The arrays of one graph's values.
class ArrayScope {
 public:
  Array operator[](const Value* value) const {
    if (!value) return {};
    if (const auto found = arrays_.find(value); found != arrays_.end()) return found->second;
    if (const Node* producer = value->producer())
      fail<Unsupported>("'{}' of {} has no kernel", value->name(),
                        GraphNode::of(*producer).describe());
    return Array::of(value->constant() ? value->constant() : GraphValue::of(value)->fallback);
  }
  Arrays operator[](std::span<const Value* const> values) const {
    Arrays arrays;
    for (const Value* value : values) arrays.push_back((*this)[value]);
    return arrays;
  }

  void bind(const Value* value, const Array& array) {
    if (value && array) arrays_[value] = array;
  }
  template <class ValueList>
  void bind(const ValueList& values, const Arrays& arrays) {
    for (size_t i = 0; i < std::min(values.size(), arrays.size()); ++i) bind(values[i], arrays[i]);
  }
  void forget(const Value* value) { arrays_.erase(value); }

 private:
  std::unordered_map<const Value*, Array> arrays_;
};

/// The nodes that the outputs need, in the graph's own order.
Chain neededNodes(const Graph& graph) {
  const Chain scheduled = executionOrder(graph.outputs(), {});
  const std::unordered_set<const GraphNode*> needed(scheduled.begin(), scheduled.end());
  Chain nodes;
  for (const GraphNode& node : graph.nodes()) {
    if (needed.contains(&node)) nodes.push_back(&node);
  }
  return nodes;
}

bool allConstant(const Arrays& arrays) {
  return std::all_of(arrays.begin(), arrays.end(), std::mem_fn(&Array::isConstant));
}

class Planner {
 public:
  Planner(Model& model, const PlanOptions& options)
      : model_(model), options_(options), build_(options.build) {}

  plan::Plan run(const std::vector<std::optional<TensorType>>& types) {
    const Graph& graph = model_.graph;
    for (size_t i = 0; i < types.size(); ++i) {
      if (const auto& type = types[i]) addInput(*graph.inputs()[i], *type);
    }
    const Chain nodes = neededNodes(graph);
    for (const Value* output : graph.outputs()) ++readers_[output];
    std::unordered_map<std::string, size_t> unseen;  // By leader.
    for (const GraphNode* node : nodes) {
      for (const Value* read : node->reads()) ++readers_[read];
      ++unseen[leaderOf(*node)];
    }
    // A chain runs where its last layer stands, since all of its operands exist there.
    std::unordered_map<std::string, Chain> chains;
    for (const GraphNode* node : nodes) {
      const std::string leader = leaderOf(*node);
      chains[leader].push_back(node);
      if (--unseen[leader] == 0) addLayer(chains[leader]);
    }
    for (const Value* output : graph.outputs()) addOutput(*output);
    plan_.steps = std::move(build_.steps());
    if (!options_.keepsResults) plan::fuseLookups(plan_);
    if (!forJobs_.empty()) plan::writeInPlace(plan_);
    return std::move(plan_);
  }

 private:
  Assignment assignmentOf(const GraphNode& node) const {
    const auto found = options_.assignments.find(node.name());
    return found == options_.assignments.end() ? Assignment() : found->second;
  }

  std::string leaderOf(const GraphNode& node) const {
    const Assignment assignment = assignmentOf(node);
    return assignment.leader.empty() ? node.name() : assignment.leader;
  }

  void addInput(const Value& input, const TensorType& type) {
    const Array x = plan::Builder::fresh(type.dtype, type.dims(), plan::rowMajor(type.rank()));
    x.buffer->kind = Buffer::Input;
    x.buffer->port = plan_.inputs.size();
    plan_.inputs.push_back({input.name(), x});
    top_.bind(&input, x);
  }

  void addOutput(const Value& output) {
    const Array y = top_[&output];
    const Ints order = plan::rowMajor(y.rank());
    Array port = y;
    // What a circuit reads and writes stays in the arena, where its DMA can reach.
    if (forJobs_.contains(y.buffer) || y.buffer->kind != Buffer::Scratch ||
        y.buffer->count != y.size() || !y.isDense(order)) {
      port = plan::Builder::fresh(y.dtype(), y.shape, order);
      build_.copy(y, port);
    }
    port.buffer->kind = Buffer::Output;
    port.buffer->port = plan_.outputs.size();
    plan_.outputs.push_back({output.name(), port});
  }

  void addLayer(const Chain& chain) {
    const Assignment assignment = assignmentOf(*chain[0]);
    layer_ = {.name = chain[0]->name(), .unit = assignment.unit};
    // The rows of an image with its channels last are tiles as they lie, so it is laid out once.
    if (!assignment.leader.empty() || assignment.call.channelsLast) layOut(chain, assignment.call);
    if (!assignment.leader.empty()) recorder_.emplace(build_, assignment.call);
    for (const GraphNode* node : chain) {
      if (node == chain[0] || !ops::has(node, OpDef::Alias))
        layer_.type += (layer_.type.empty() ? "" : "+") + layerType(*node);
      recordedLayer_ = assignmentOf(*node).layer;
      addNode(*node, top_);
    }
    const auto outputs = chain.back()->outputs();
    if (recorder_) endCircuit(outputs);
    for (const Value* output : outputs) {
      if (readers_.contains(output) && !top_[output].isConstant())
        layer_.results.push_back({output->name(), top_[output]});
    }
    layer_.end = build_.steps().size();
    if (!layer_.results.empty()) plan_.layers.push_back(std::move(layer_));
    for (const GraphNode* node : chain) release(*node);
  }

  /// Puts the operands where the unit can read them, for this and all later readers.
  void layOut(const Chain& chain, const plan::Circuit::Call& call) {
    for (const GraphNode* node : chain) {
      for (const Value* read : node->reads()) {
        if (!read || std::find(chain.begin(), chain.end(), read->producer()) != chain.end())
          continue;
        const Array x = top_[read];
        if (!x.isConstant()) top_.bind(read, build_.operandOf(call, x));
      }
    }
  }

  void endCircuit(std::span<const Value* const> outputs) {
    top_.bind(outputs, recorder_->finish(top_[outputs], options_.standIns));
    recorder_.reset();
    const plan::Step& job = build_.steps().back();
    for (const Arrays* arrays : {&job.inputs, &job.outputs}) {
      for (const Array& x : *arrays) forJobs_.insert(x.buffer);
    }
  }

  void release(const GraphNode& node) {
    for (const Value* read : node.reads()) {
      if (!read || --readers_[read] > 0) continue;
      top_.forget(read);
      GraphValue& spent = model_.graph.edit(*read);
      spent.setType(read->type());
      spent.fallback = {};
    }
  }

  void addNode(const GraphNode& node, ArrayScope& scope) {
    const Arrays operands = scope[node.inputs()];
    try {
      scope.bind(node.outputs(), withContext([&] { return node.describe(); },
                                             [&] { return resultsOf(node, operands, scope); }));
    } catch (const Error& error) {
      if (dynamic_) throw DynamicShape(error.what());
      throw;
    }
  }

  Arrays resultsOf(const GraphNode& node, const Arrays& operands, const ArrayScope& scope) {
    const bool hasShader = node.op() && node.op()->shader;
    if (!canEvaluate(node) && !(options_.shaders && hasShader))
      fail<Unsupported>("it has no kernel{}",
                        hasShader ? ", only a shader for --device webgpu" : "");
    if (node.body) return inlined(*node.body, node.body->inputs(), operands);
    if (!node.op()) return branch(node, operands[0], scope);
    // The driver is told of an operator, and not of what its body is made of.
    const bool recorded =
        recorder_ && depth_ == 0 && !allConstant(operands) && !ops::has(&node, OpDef::Alias);
    ++depth_;
    Arrays results = apply(node, recorded ? recorder_->forStandIn(operands) : operands);
    --depth_;
    if (recorded) recorder_->record(recordedLayer_, node, operands, results);
    return results;
  }

  Arrays inlined(const Graph& graph, const std::vector<GraphValue*>& parameters,
                 const Arrays& arguments) {
    ArrayScope scope;
    scope.bind(parameters, arguments);
    for (const GraphNode* node : neededNodes(graph)) addNode(*node, scope);
    return scope[graph.outputs()];
  }

  /// An If whose condition is not known yet computes both branches.
  Arrays branch(const GraphNode& node, const Array& condition, const ArrayScope& scope) {
    const auto take = [&](bool side) {
      const Subgraph& taken = *node.subgraph(side ? "then_branch" : "else_branch");
      return inlined(*taken.graph, taken.graph->captures(), scope[node.captured(taken)]);
    };
    if (condition.size() != 1) fail("its condition must be one value");
    if (condition.isConstant()) return take(build_.tensor(condition).values<double>()[0] != 0);
    // A branch that cannot run may never be taken.
    const bool outer = std::exchange(dynamic_, true);
    const auto first = std::ssize(build_.steps());
    Arrays results = take(true);
    const Arrays others = take(false);
    if (std::any_of(build_.steps().begin() + first, build_.steps().end(),
                    std::mem_fn(&plan::Step::mayRefuse)))
      fail("a branch of it may refuse its inputs, so it cannot be computed in case it is taken");
    for (size_t i = 0; i < results.size(); ++i) {
      if (contradicts(results[i].type(), others.at(i).type()))
        fail("its branches give {} and {}", results[i].type().str(), others[i].type().str());
      results[i] = build_.choose(build_.reshape(condition, {}), results[i], others[i]);
    }
    dynamic_ = outer;
    return results;
  }

  Arrays apply(const GraphNode& node, const Arrays& operands) {
    const OpDef& op = *node.op();
    OpCall call{node.attrs(), {}, node.outputs().size()};
    for (const Array& x : operands) {
      call.operands.push_back(
          x ? Operand{true, x.type(), x.isConstant() ? build_.tensor(x) : Tensor()} : Operand());
    }
    const Types types = inferCall(op, call);
    if (!std::all_of(types.begin(), types.end(), std::mem_fn(&TensorType::isStatic))) {
      dynamic_ = true;
      fail("the shape of its result depends on the values of an input");
    }
    const auto isEmpty = [](const TensorType& type) { return product(type.dims()) == 0; };
    if ((allConstant(operands) && op.run) || op.has(OpDef::ShapeOnly) ||
        std::all_of(types.begin(), types.end(), isEmpty)) {
      Arrays results;
      for (const Tensor& y : runCall(op, call)) results.push_back(Array::of(y));
      return results;
    }
    const bool shaded = options_.shaders && op.shader;
    if (const CustomOperator* custom = op.domain == kCustomDomain && !shaded
                                           ? findCustom(model_.operators, op.name)
                                           : nullptr) {
      const Graph body = custom->instantiate(call, kLastOpset);
      return inlined(body, body.inputs(), operands);
    }
    if (op.macsPerElement)
      layer_.macs += op.macsPerElement(call, types) * static_cast<double>(product(types[0].dims()));
    if (shaded) return onShader(op.shader(call, types), operands, types);
    if (const auto* lowered = op.run.target<ops::Lowered>())
      return onKernels(*lowered, {build_, call, operands, types});
    return onHost(node, operands, types);
  }

  Arrays onKernels(const ops::Lowered& lowered, const ops::CallSite& site) {
    try {
      return lowered.lower(site);
    } catch (const plan::NeedsValues&) {
      dynamic_ = true;
      throw;
    }
  }

  Arrays onShader(ShaderCall shader, const Arrays& operands, const Types& types) {
    plan::Step step{std::move(shader)};
    for (const Array& x : operands) {
      const Ints order = plan::rowMajor(x.rank());
      const bool whole = !x || (x.isDense(order) && x.buffer->count == x.size());
      step.inputs.push_back(whole            ? x
                            : x.isConstant() ? Array::of(build_.tensor(x))
                                             : plan::Builder::fresh(x.dtype(), x.shape, order));
      if (!whole && !x.isConstant()) build_.copy(x, step.inputs.back());
    }
    return addWithResults(std::move(step), types);
  }

  Arrays addWithResults(plan::Step step, const Types& types) {
    for (const TensorType& type : types)
      step.outputs.push_back(
          plan::Builder::fresh(type.dtype, type.dims(), plan::rowMajor(type.rank())));
    return build_.steps().emplace_back(std::move(step)).outputs;
  }

  Arrays onHost(const GraphNode& node, const Arrays& operands, const Types& types) {
    const auto run = [op = *node.op(), attrs = node.attrs(),
                      count = types.size()](const Tensors& values) {
      OpCall call{attrs, {}, count};
      for (const Tensor& x : values)
        call.operands.push_back(x ? Operand{true, x.type(), x} : Operand());
      return runCall(op, call);
    };
    plan::Step step{plan::Host{run}};
    for (const Array& x : operands)
      step.inputs.push_back(build_.dense(x, plan::rowMajor(x.rank())));
    return addWithResults(std::move(step), types);
  }

  Model& model_;
  const PlanOptions& options_;
  plan::Builder build_;
  plan::Plan plan_;
  ArrayScope top_;
  std::unordered_map<const Value*, size_t> readers_;
  plan::Layer layer_;
  std::optional<CircuitRecorder> recorder_;
  std::string recordedLayer_;
  /// What jobs read and write.
  std::unordered_set<std::shared_ptr<Buffer>> forJobs_;
  /// How many operators enclose the node at hand.
  int depth_ = 0;
  /// An error now means that the model can only be run layer by layer.
  bool dynamic_ = false;
};

}  // namespace

plan::Plan makePlan(Model model, const std::vector<std::optional<TensorType>>& inputs,
                    const PlanOptions& options) {
  joinActivations(model);
  return Planner(model, options).run(inputs);
}

std::vector<std::optional<TensorType>> typesOf(const Tensors& inputs) {
  std::vector<std::optional<TensorType>> types;
  for (const Tensor& x : inputs) types.push_back(x ? std::optional(x.type()) : std::nullopt);
  return types;
}

}  // namespace ceras
