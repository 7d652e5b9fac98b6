#include "ir/graph.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ceras/op.hpp"
#include "support/text.hpp"

namespace ceras {
namespace {

using Copies = std::unordered_map<const Value*, const Value*>;

bool isUnusedWeight(const GraphValue& value) {
  return value.kind == GraphValue::Kind::Weight && value.uses().empty() && !value.annotated;
}

}  // namespace

bool Node::is(std::string_view type) const {
  return op_ && domain_ != kCustomDomain && (op_->qualified ? op_->key() == type : type_ == type);
}

void GraphValue::copyFacts(const GraphValue& from) {
  rename(from.name());
  setType(from.type(), from.constant());
  foldSteps = from.foldSteps;
  declared = from.declared;
  fallback = from.fallback;
  notes = from.notes;
  annotated = from.annotated;
  fused = from.fused;
  counterpart = from.counterpart;
}

void GraphValue::setType(TensorType type, Tensor constant) {
  type_ = std::move(type);
  constant_ = std::move(constant);
  for (const Use& use : uses_) {
    if (use.node) GraphNode::of(*use.node).stale = true;
  }
}

GraphNode::GraphNode() = default;
GraphNode::~GraphNode() = default;

void GraphNode::bind(const OpDef& op) {
  op_ = &op;
  domain_ = op.domain;
}

std::span<const Value* const> GraphNode::captured(const Subgraph& subgraph) const {
  size_t first = inputs().size();
  for (const Subgraph* other = subgraphs.data(); other != &subgraph; ++other)
    first += other->graph->captures().size();
  return reads().subspan(first, subgraph.graph->captures().size());
}

const Subgraph* GraphNode::subgraph(std::string_view attribute) const {
  for (const Subgraph& candidate : subgraphs) {
    if (candidate.attribute == attribute) return &candidate;
  }
  return nullptr;
}

std::string GraphNode::describe() const { return fmt::format("layer '{}' ({})", name(), type()); }

Graph::Graph() : exit_(std::make_unique<GraphNode>()) {}
Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

Graph Graph::clone() const {
  Graph copy;
  copy.name = name;
  copy.notes = notes;
  copy.isRoot = isRoot;
  copy.foreign = foreign;
  copy.outputDeclarations = outputDeclarations;
  Values arguments;
  const auto adopt = [&](const GraphValue& original, GraphValue* added) {
    added->copyFacts(original);
    arguments.push_back(added);
  };
  for (const GraphValue* input : inputs_) adopt(*input, copy.addInput({}));
  for (const GraphValue* capture : captures_) adopt(*capture, copy.addCapture({}));
  copy.setOutputs(copy.splice(*this, arguments));
  return copy;
}

Graph Graph::of(std::span<const GraphNode* const> nodes, const Values& inputs,
                const Values& outputs) {
  Graph part;
  part.isRoot = true;
  Copies copies;
  for (const Value* input : inputs) {
    GraphValue* copy = part.addInput(input->name());
    copy->setType(input->type());
    copies[input] = copy;
  }
  const auto copyOf = [&](const Value* value) {
    const Value*& copy = copies[value];
    if (!copy && value) {
      copy = part.addWeight(
          value->name(), value->constant() ? value->constant() : GraphValue::of(value)->fallback);
    }
    return copy;
  };
  for (const GraphNode* node : nodes) {
    const GraphNode& copy = part.addCopyOf(*node, copyOf);
    for (size_t i = 0; i < node->outputs().size(); ++i) copies[node->output(i)] = copy.output(i);
  }
  Values results(outputs.size());
  std::transform(outputs.begin(), outputs.end(), results.begin(), copyOf);
  part.setOutputs(results);
  makeNamesUnique(part);
  return part;
}

GraphNode& Graph::addCopyOf(const GraphNode& node,
                            const std::function<const Value*(const Value*)>& operandFor,
                            GraphNode* before) {
  Values reads(node.reads().size());
  std::transform(node.reads().begin(), node.reads().end(), reads.begin(), operandFor);
  GraphNode& copy = addCopyOf(node, before);
  const auto captured = reads.begin() + std::ssize(node.inputs());
  connect(copy, {reads.begin(), captured}, {captured, reads.end()});
  for (size_t i = 0; i < node.outputs().size(); ++i) copy.result(i)->copyFacts(*node.result(i));
  return copy;
}

GraphNode& Graph::addCopyOf(const GraphNode& node, GraphNode* before) {
  GraphNode& copy = addNode(node.name(), node.type(), node.domain(), node.outputs().size(), before);
  copy.op_ = node.op_;
  copy.attrs_ = node.attrs_;
  copy.overload = node.overload;
  copy.notes = node.notes;
  copy.origins = node.origins;
  copy.rewrittenBy = node.rewrittenBy;
  copy.madeBy = node.madeBy;
  if (node.body) copy.body = std::make_unique<Graph>(node.body->clone());
  for (const Subgraph& subgraph : node.subgraphs) {
    copy.subgraphs.push_back(
        {subgraph.attribute, subgraph.listed, std::make_unique<Graph>(subgraph.graph->clone())});
  }
  return copy;
}

Values Graph::splice(const Graph& source, const Values& arguments, GraphNode* before) {
  Copies copies{{nullptr, nullptr}};
  size_t next = 0;
  for (const GraphValue* input : source.inputs_) copies[input] = arguments.at(next++);
  for (const GraphValue* capture : source.captures_) copies[capture] = arguments.at(next++);
  for (const GraphValue& weight : source.weights_) {
    GraphValue* copy = addWeight({}, weight.constant());
    copy->copyFacts(weight);
    copies[&weight] = copy;
  }
  const auto copyOf = [&](const Value* value) { return copies.at(value); };
  for (const GraphNode& node : source.nodes_) {
    if (node.erased()) continue;
    const GraphNode& copy = addCopyOf(node, copyOf, before);
    for (size_t i = 0; i < node.outputs().size(); ++i) copies[node.output(i)] = copy.output(i);
  }
  Values results(source.outputs().size());
  std::transform(source.outputs().begin(), source.outputs().end(), results.begin(), copyOf);
  return results;
}

GraphValue& Graph::append(std::list<GraphValue>& list, GraphValue::Kind kind) {
  GraphValue& value = list.emplace_back(kind);
  value.position_ = std::prev(list.end());
  return value;
}

GraphValue* Graph::addInput(std::string valueName) {
  inputs_.push_back(&append(parameters_, GraphValue::Kind::Input));
  inputs_.back()->rename(std::move(valueName));
  return inputs_.back();
}

GraphValue* Graph::addCapture(std::string valueName) {
  captures_.push_back(&append(parameters_, GraphValue::Kind::Capture));
  captures_.back()->rename(std::move(valueName));
  return captures_.back();
}

GraphValue* Graph::addWeight(std::string valueName, Tensor tensor) {
  GraphValue& value = append(weights_, GraphValue::Kind::Weight);
  value.rename(std::move(valueName));
  value.type_ = tensor.type();
  value.constant_ = std::move(tensor);
  return &value;
}

void Graph::setOutputs(const Values& values) {
  for (size_t i = 0; i < exit_->reads_.size(); ++i) unlink(*exit_, i, exit_.get());
  exit_->reads_.assign(values.size(), nullptr);
  exit_->useSlots_.assign(values.size(), 0);
  for (size_t i = 0; i < values.size(); ++i) link(*exit_, i, values[i], true);
  outputDeclarations.resize(values.size());
}

void Graph::keepInputs(const Values& kept) {
  for (const GraphValue* input : std::exchange(inputs_, {})) {
    if (std::find(kept.begin(), kept.end(), input) == kept.end())
      parameters_.erase(input->position_);
  }
  for (const Value* input : kept) inputs_.push_back(&edit(*input));
}

void Graph::freezeFallbacks() {
  for (GraphValue* input : inputs_) {
    if (!input->fallback) continue;
    GraphValue* weight = addWeight(input->name(), input->fallback);
    weight->notes = input->notes;
    weight->annotated = input->annotated;
    replaceUses(input, weight);
  }
  std::erase_if(inputs_, [](const GraphValue* input) { return !!input->fallback; });
  parameters_.remove_if([](const GraphValue& parameter) { return !!parameter.fallback; });
}

GraphNode& Graph::addNode(std::string nodeName, std::string type, std::string domain,
                          size_t results, GraphNode* before) {
  const size_t order = before ? before->order : nodes_.empty() ? 1 : nodes_.back().order + 1;
  const auto position = nodes_.emplace(before ? before->position_ : nodes_.end());
  GraphNode& node = *position;
  node.position_ = position;
  node.order = order;
  node.name_ = std::move(nodeName);
  node.type_ = std::move(type);
  node.domain_ = std::move(domain);
  for (size_t i = 0; i < results; ++i) {
    GraphValue& result = append(node.results_, GraphValue::Kind::Result);
    result.producer_ = &node;
    node.outputs_.push_back(&result);
  }
  return node;
}

void Graph::link(GraphNode& reader, size_t index, const Value* value, bool isExit) {
  reader.reads_[index] = value;
  reader.stale = true;
  if (!value) return;
  GraphValue& read = *GraphValue::of(value)->position_;
  read.uses_.push_back({isExit ? nullptr : &reader, index});
  size_t slot = read.uses_.size() - 1;
  // Uses by outputs stay at the front of the list. Removing a node's use then only ever moves
  // another node's use, and so needs no access to the graph.
  if (isExit) {
    const size_t first = read.outputUses_++;
    if (first != slot) {
      std::swap(read.uses_[first], read.uses_[slot]);
      GraphNode::of(*read.uses_[slot].node).position_->useSlots_[read.uses_[slot].index] = slot;
      slot = first;
    }
  }
  reader.useSlots_[index] = slot;
}

void Graph::unlink(GraphNode& reader, size_t index, GraphNode* exit) {
  if (!reader.reads_[index]) return;
  const auto read = GraphValue::of(reader.reads_[index])->position_;
  reader.reads_[index] = nullptr;
  size_t hole = reader.useSlots_[index];
  const auto fillFrom = [&](size_t slot) {
    if (slot == hole) return;
    const Use use = read->uses_[hole] = read->uses_[slot];
    (use.node ? *GraphNode::of(*use.node).position_ : *exit).useSlots_[use.index] = hole;
    hole = slot;
  };
  if (&reader == exit) fillFrom(--read->outputUses_);
  fillFrom(read->uses_.size() - 1);
  read->uses_.pop_back();
}

void Graph::connect(GraphNode& node, Values operands, const Values& captured) {
  for (size_t i = 0; i < node.reads_.size(); ++i) unlink(node, i, nullptr);
  // Trailing omitted operands mean nothing to a known operator; another may count them.
  while (node.op() && !operands.empty() && !operands.back()) operands.pop_back();
  node.operandCount_ = operands.size();
  operands.insert(operands.end(), captured.begin(), captured.end());
  node.reads_.assign(operands.size(), nullptr);
  node.useSlots_.assign(operands.size(), 0);
  for (size_t i = 0; i < operands.size(); ++i) link(node, i, operands[i], false);
}

void Graph::setOperand(GraphNode& node, size_t index, const Value* value) {
  const auto captured = node.reads().subspan(node.inputs().size());
  Values operands(node.inputs().begin(), node.inputs().end());
  operands.resize(std::max(operands.size(), index + 1));
  operands[index] = value;
  connect(node, operands, {captured.begin(), captured.end()});
}

void Graph::replaceUses(const Value* old, const Value* replacement) {
  if (old == replacement) return;
  while (!old->uses().empty()) {
    const Use use = old->uses().back();
    GraphNode& reader = use.node ? edit(*use.node) : *exit_;
    unlink(reader, use.index, exit_.get());
    link(reader, use.index, replacement, use.node == nullptr);
  }
}

void Graph::keepResults(GraphNode& node, size_t count) {
  node.outputs_.resize(count);
  while (node.results_.size() > count) node.results_.pop_back();
}

void Graph::dropUnusedCaptures(GraphNode& node) {
  Values kept;
  size_t next = node.inputs().size();
  for (const Subgraph& subgraph : node.subgraphs) {
    std::vector<GraphValue*>& captures = subgraph.graph->captures_;
    for (const GraphValue* capture : captures) {
      if (!capture->uses().empty()) kept.push_back(node.reads_[next]);
      ++next;
    }
    std::erase_if(captures, [](const GraphValue* capture) { return capture->uses().empty(); });
  }
  connect(node, {node.inputs().begin(), node.inputs().end()}, kept);
}

void Graph::erase(GraphNode& node) {
  for (size_t i = 0; i < node.reads_.size(); ++i) {
    const Value* read = node.reads_[i];
    unlink(node, i, nullptr);
    releaseIfUnused(read);
  }
  node.erased_ = true;
  node.attrs_ = {};
  for (GraphValue& result : node.results_) result.constant_ = {};
}

void Graph::releaseIfUnused(const Value* value) {
  const GraphValue* weight = GraphValue::of(value);
  if (weight && isUnusedWeight(*weight)) weights_.erase(weight->position_);
}

size_t Graph::releaseUnusedWeights() { return weights_.remove_if(isUnusedWeight); }

void Graph::compact() {
  nodes_.remove_if([](const GraphNode& node) { return node.erased(); });
  size_t order = 0;
  for (GraphNode& node : nodes_) node.order = ++order;
}

}  // namespace ceras
